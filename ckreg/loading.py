"""Gets a kernel's code onto a device, or into the emulator."""

import functools
from typing import Any

from ckreg import compiler, emulation, native
from ckreg.devices import Device
from ckreg.kernel import EntryPoint


def launcher(entry: EntryPoint, device: Device, emulated: bool) -> Any:
    """What the runtime launches. Compiles it if need be."""
    code = compiler.code_object(entry.source, device.arch.name)
    if emulated:
        return emulation.launcher(entry, code)
    return _load(device, code, entry.symbol, entry.threads, entry.dynamic_lds_bytes)


def max_blocks(entry: EntryPoint) -> int:
    """HIP needs grid times block under 2**32, and CUDA the grid under 2**31."""
    return (2**31 - 1) // entry.threads


@functools.cache
def _load(device: Device, code: bytes, symbol: str, threads: int, lds_bytes: int) -> Any:
    """Once for all instances that share a binary, and for good: a graph may launch it later."""
    driver = native.module().driver(device.arch.platform)
    return driver.load(device.index, code, symbol, threads, lds_bytes)
