"""What CMake recorded about this build. A bare source tree has everything enabled."""

import importlib.util
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ckreg.dtypes import DTYPES


@dataclass(frozen=True)
class BuildConfig:
    disabled: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = tuple(DTYPES)  # of the inputs
    emulates_fp8: bool = False  # on GPUs that have none
    prebuilt: Path | None = None


@cache
def current() -> BuildConfig:
    if importlib.util.find_spec("ckreg._built") is None:
        return BuildConfig()
    built = importlib.import_module("ckreg._built")
    return BuildConfig(
        built.DISABLED,
        built.DTYPES,
        built.EMULATES_FP8,
        Path(str(built.__file__)).parent / "prebuilt",
    )
