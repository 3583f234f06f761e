import pytest

from ckreg import changes
from ckreg.compiler import cache


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No records, but the session's compiled kernels."""
    kernels, folder = cache.user_folder(), tmp_path / "home"
    kernels.mkdir(parents=True, exist_ok=True)
    folder.mkdir()
    (folder / "kernels").symlink_to(kernels)
    monkeypatch.setenv("CKREG_HOME", str(folder))
    for name in "RANK", "WORLD_SIZE", "LOCAL_RANK":
        monkeypatch.delenv(name, raising=False)
    changes.announce()
    yield folder
    monkeypatch.undo()
    changes.announce()
