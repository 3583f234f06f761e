"""The compiled runtime. The catalogue and the compile step import without it."""

import functools
import importlib
from pathlib import Path
from typing import Any

from ckreg.errors import Error


@functools.cache
def module() -> Any:
    try:
        return importlib.import_module("ckreg._native")
    except ModuleNotFoundError:
        raise Error(
            f"ckreg was imported from {Path(__file__).parent}, which has no compiled runtime. "
            "A source folder hides an installed ckreg when Python starts in it: "
            "change folder, or install with `pip install -e .`"
        ) from None
