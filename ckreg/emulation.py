"""`ckreg.emulate`: sends calls on host arrays to the AMD emulator."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ckreg import arch as archs
from ckreg.devices import Device
from ckreg.errors import ArgumentError
from ckreg.kernel import EntryPoint

# The architecture's name and its compute units: plain values, as they are part of a plan's key.
TARGET: ContextVar[tuple[str, int] | None] = ContextVar("ckreg.emulate", default=None)


@contextmanager
def emulate(arch: str, *, compute_units: int | None = None) -> Iterator[None]:
    """Inside the block, this thread's calls run AMD machine code in the emulator.

    `compute_units` defaults to a typical card's. With few, small problems make a persistent
    kernel loop.
    """
    target = archs.parse(arch)
    if target.platform != "hip":
        raise ArgumentError(f"The emulator runs AMD targets only, not {target}.")
    units = target.compute_units if compute_units is None else compute_units
    if not isinstance(units, int) or not 1 <= units <= 4096:
        raise ArgumentError(f"compute_units must be from 1 to 4096, not {units!r}.")
    token = TARGET.set((target.name, units))
    try:
        yield
    finally:
        TARGET.reset(token)


def device(target: tuple[str, int]) -> Device:
    return Device(archs.ARCHS[target[0]], target[1], 0)


def launcher(kernel: EntryPoint, code: bytes) -> Callable[[int, bytes, Sequence[Any]], None]:
    """Stands in for the driver's launch. It is also given the arrays that the call may touch."""
    from ckreg import emulator

    def launch(blocks: int, arguments: bytes, arrays: Sequence[Any]) -> None:
        # Decoded here, so that a cached plan does not hold on to megabytes of it.
        loaded = _code_object(code).kernel(kernel.symbol)
        regions = [emulator.Region(*array) for array in arrays]
        grid = blocks, 1, 1
        emulator.launch(loaded, grid, kernel.threads, arguments, regions, kernel.dynamic_lds_bytes)

    return launch


@functools.lru_cache(maxsize=16)
def _code_object(code: bytes) -> Any:
    from ckreg import emulator

    return emulator.CodeObject(code)
