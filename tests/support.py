"""What several test files share."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ckreg import devices, factory
from ckreg.arch import ARCHS

ROOT = Path(__file__).parent.parent
OPS = ("grouped_gemm", "grouped_gemm_fixed_nk")
# The first AMD target of each instruction-set family.
FAMILIES = sorted(
    {a.family: a.name for a in reversed(ARCHS.values()) if a.platform == "hip"}.values()
)


def all_instances(**filters):
    return [instance for op in OPS for instance in factory.get_instances(op, **filters)]


def load_test_data(name):
    folder = os.environ.get("CKREG_TEST_DATA")
    if not folder:
        pytest.skip("CKREG_TEST_DATA is not set")
    return json.loads((Path(folder) / name).read_text())


@functools.cache
def gpu_arch():
    """The name of the first GPU's architecture, or None."""
    device = devices.survey()[0][0]
    return None if device == devices.CPU else device.arch.name


needs_gpu = pytest.mark.skipif(gpu_arch() is None, reason="no GPU")


def run_python(code, cwd=None, **env):
    """Runs code in a new process, and returns what it printed."""
    command = [sys.executable, "-P", "-c", code]
    done = subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
