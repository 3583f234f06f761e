"""Compressed code objects, one a file. A damaged file is a miss, and no lock is needed."""

import logging
import zlib
from pathlib import Path

import platformdirs

from ckreg import files


def user_folder() -> Path:
    return files.home(platformdirs.user_cache_path("ckreg")) / "kernels"


def read(folder: Path, key: str) -> bytes | None:
    try:
        content = zlib.decompress((folder / key).read_bytes())
    except (OSError, zlib.error):
        return None
    # The key is inside too, so that a file under the wrong name is never run.
    name, _, code = content.partition(b"\n")
    return code if name == key.encode() else None


def write(folder: Path, key: str, code: bytes) -> None:
    files.write_whole(folder / key, zlib.compress(key.encode() + b"\n" + code))


def write_if_possible(folder: Path, key: str, code: bytes) -> None:
    try:
        write(folder, key, code)
    except OSError as error:
        logging.getLogger("ckreg").warning("A compiled kernel was not cached: %s", error)
