"""The profiler, the tuner and their records. Every ranking imports this, so all of it is lazy."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ckreg.tuning.manage import clear, export_records, import_records, records, reload
    from ckreg.tuning.problem_files import read_problems
    from ckreg.tuning.profiler import profile
    from ckreg.tuning.tuner import tune

__all__ = [
    "clear",
    "export_records",
    "import_records",
    "profile",
    "read_problems",
    "records",
    "reload",
    "tune",
]
_MODULES = {"profile": "profiler", "read_problems": "problem_files", "tune": "tuner"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'ckreg.tuning' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ckreg.tuning.{_MODULES.get(name, 'manage')}"), name)
