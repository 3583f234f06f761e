import os
import re
import shutil
import tempfile

import pytest
from hypothesis import settings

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
    # Keeps the user's cache out of it. Workers and child processes inherit the variable.
    if "CKREG_HOME" not in os.environ:
        os.environ["CKREG_HOME"] = home = tempfile.mkdtemp(prefix="ckreg-tests-")
        config.add_cleanup(lambda: shutil.rmtree(home))
