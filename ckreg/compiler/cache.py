"""Compressed code objects, one a file. A damaged file is a miss, and no lock is needed."""

import contextlib
import logging
import os
import uuid
import zlib
from pathlib import Path

import platformdirs


def user_folder() -> Path:
    home = os.environ.get("CKREG_HOME")
    return (Path(home).expanduser() if home else platformdirs.user_cache_path("ckreg")) / "kernels"


def read(folder: Path, key: str) -> bytes | None:
    try:
        content = zlib.decompress((folder / key).read_bytes())
    except (OSError, zlib.error):
        return None
    # The key is inside too, so that a file under the wrong name is never run.
    name, _, code = content.partition(b"\n")
    return code if name == key.encode() else None


def write(folder: Path, key: str, code: bytes) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f".{uuid.uuid4().hex}"
    try:
        partial.write_bytes(zlib.compress(key.encode() + b"\n" + code))
        partial.replace(folder / key)
    finally:
        with contextlib.suppress(FileNotFoundError):
            partial.unlink()


def write_if_possible(folder: Path, key: str, code: bytes) -> None:
    try:
        write(folder, key, code)
    except OSError as error:
        logging.getLogger("ckreg").warning("A compiled kernel was not cached: %s", error)
