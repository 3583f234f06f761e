import inspect
import shutil
import subprocess
from pathlib import Path

import pytest
from hip.fresh_process import run_test


@pytest.fixture(scope="session")
def built_library(tmp_path_factory):
    path = tmp_path_factory.mktemp("hip") / "double.so"
    source = Path(__file__).with_name("libamdhip64.cpp")
    subprocess.run(["c++", "-shared", "-fPIC", source, "-o", path, "-ldl"], check=True)
    return path


@pytest.fixture
def copy_library(built_library, tmp_path):
    """Each copy has its own state. The default name is one that ckreg does not look for."""

    def copy(name="double.so"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        return str(shutil.copy(built_library, tmp_path / name))

    return copy


@pytest.fixture(autouse=True)
def hide_nvidia_cards(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def hip(copy_library):
    """A test that takes this runs in a new process, where it is a runtime_double.Runtime.

    The test's file must not import `support`, which would open the driver first.
    """
    return copy_library()


@pytest.fixture
def cupy(hip):
    """In the new process, a cupy_double.CuPy."""


def pytest_pyfunc_call(pyfuncitem):
    if "hip" not in pyfuncitem.fixturenames:
        return None
    names = inspect.signature(pyfuncitem.function).parameters
    arguments = {name: pyfuncitem.funcargs[name] for name in names}
    library = pyfuncitem.funcargs["hip"]
    if failure := run_test(str(pyfuncitem.path), pyfuncitem.originalname, arguments, library):
        pytest.fail(failure, pytrace=False)
    return True
