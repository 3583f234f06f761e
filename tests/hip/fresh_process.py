"""Runs a test in a process of its own, for ckreg opens its driver only once."""

import multiprocessing
import os
import runpy
import traceback
from concurrent.futures import ProcessPoolExecutor

from hip.cupy_double import CuPy
from hip.runtime_double import Runtime


def run_test(file, name, arguments, library):
    context = multiprocessing.get_context("forkserver")
    # These imports take longer than most of the tests.
    context.set_forkserver_preload(["ml_dtypes", "pydantic", "pytest"])
    environment = os.environ | {"CKREG_HIP_LIBRARY": library}
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_child, file, name, arguments, environment).result()


def _child(file, name, arguments, environment):
    """Returns the traceback of a failure: pytest's own exceptions cannot be pickled."""
    os.environ.update(environment)
    hip = Runtime(environment["CKREG_HIP_LIBRARY"])
    doubles = {"hip": hip, "cupy": CuPy(hip)}
    try:
        runpy.run_path(file)[name](**{k: doubles.get(k, v) for k, v in arguments.items()})
    except BaseException:
        return traceback.format_exc()
    return None
