import dataclasses
import os
import re
import shutil
import tempfile
from importlib import metadata

import pytest
from hypothesis import settings

from ckreg import build_config, dispatch, registry

settings.register_profile("ckreg", derandomize=True, deadline=None, database=None)
settings.load_profile("ckreg")


def pytest_addoption(parser):
    parser.addoption(
        "--sweep",
        metavar="I/N",
        help="emulate shard I of N of every AMD instance, in place of the default sample",
    )


def pytest_configure(config):
    shard = config.getoption("--sweep")
    if shard is not None:
        match = re.fullmatch(r"(\d+)/(\d+)", shard)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise pytest.UsageError(f"--sweep takes I/N with 1 <= I <= N, not {shard}")
    # Idle BLAS threads spin, at the cost of the other workers, which inherit this.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Keeps the user's cache out of it. Workers and child processes inherit the variable.
    if "CKREG_HOME" not in os.environ:
        os.environ["CKREG_HOME"] = home = tempfile.mkdtemp(prefix="ckreg-tests-")
        config.add_cleanup(lambda: shutil.rmtree(home))


@pytest.fixture
def fp8_everywhere(monkeypatch):
    """The catalogue of a build with CK_USE_FP8_ON_UNSUPPORTED_ARCH."""
    config = dataclasses.replace(build_config.current(), emulates_fp8=True)
    generous = registry.Registry(metadata.entry_points(group="ckreg"), config)
    monkeypatch.setattr(registry, "current", lambda: generous)
    yield
    dispatch.dispatcher().plans.clear()
