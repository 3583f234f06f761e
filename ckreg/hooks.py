"""The hooks that a plugin may implement. Each is called lazily, and for each plugin apart."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pluggy

from ckreg.arch import Arch
from ckreg.instance import Instance
from ckreg.operation import Operation

PROJECT = "ckreg"  # also the entry-point group
# A plugin states its own as CKREG_INTERFACE, or has 1. It rises when old plugins would break.
INTERFACE = 1
hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


@_hookspec
def ckreg_operations() -> Iterable[Operation] | None:
    """The operations that the plugin defines."""


@_hookspec
def ckreg_instances(op: str, arch: Arch) -> Iterable[Instance[Any]] | None:
    """The plugin's instances of one operation for one architecture. Compiles nothing."""


@_hookspec
def ckreg_tuning_records(arch: Arch) -> Iterable[Path] | None:
    """Files from `ckreg records export`. Records for other architectures are passed over."""
