"""Makes the plan for a signature that the native runtime has not seen. Later calls skip this."""

import ctypes
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ckreg import arrays, compiler, devices, dtypes, emulation, native, ranking, registry
from ckreg.devices import Device
from ckreg.errors import ArgumentError, ArgumentTypeError, NoInstanceError, unknown_name
from ckreg.instance import Instance
from ckreg.kernel import CpuKernel, GpuKernel
from ckreg.signature import Signature

PLAN_CACHE_SIZE = 4096


@functools.cache
def dispatcher() -> Any:
    return native.module().Dispatcher(
        dtypes=list(dtypes.DTYPES.values()),
        parse_dtype=dtypes.parse,
        library_of=arrays.library_of,
        emulation=emulation.TARGET,
        make_plan=_make_plan,
        max_plans=PLAN_CACHE_SIZE,
    )


def _make_plan(
    op: str,
    dtype: dtypes.Triple,
    shape: Sequence[Any],
    place: tuple[str, int],
    emulated: tuple[str, int] | None,
    wanted: object,
) -> Any:
    signature = Signature.from_native(op, dtype, shape)
    device = _device(*place, emulated)
    instance = _choose(signature, device, wanted)
    kernel = instance.kernel()
    plans = native.module().Plan
    if isinstance(kernel, CpuKernel):
        return plans.cpu(_cpu_function(kernel.library, kernel.symbol), kernel.workspace_bytes)

    # HIP needs grid times block under 2**32, and CUDA the grid under 2**31.
    max_blocks = (2**31 - 1) // kernel.threads
    if kernel.blocks_per_unit:
        max_blocks = kernel.blocks_per_unit * device.compute_units
    geometry = kernel.tile_m, kernel.tile_n, kernel.table_capacity, max_blocks
    if emulated:
        target = emulation.launcher(kernel, compiler.code_object(kernel.source, instance.arch))
    else:
        target = _gpu_function(instance, device)
    return plans.tiled(target, *geometry, kernel.workspace_bytes)


def _device(platform: str, index: int, emulated: tuple[str, int] | None) -> Device:
    if not emulated:
        return devices.CPU if platform == "cpu" else devices.gpu(platform, index)
    if platform != "cpu":
        raise ArgumentError(f"The emulator takes host arrays, but these are on {platform}:{index}.")
    return emulation.device(emulated)


def _choose(signature: Signature, device: Device, wanted: object) -> Instance[Any]:
    if wanted is None:
        return ranking.explain(signature, [device]).best()
    if isinstance(wanted, str):
        known = registry.current()
        named = {i.name: i for i in known.instances(signature.op, device.arch)}
        if wanted not in named:
            error = unknown_name(f"{signature.op} instance for {device.arch}:", wanted, named)
            raise NoInstanceError("\n".join((str(error), *known.notes())))
        wanted = named[wanted]
    if not isinstance(wanted, Instance):
        raise ArgumentTypeError(f"instance must be an instance or its name, not {wanted!r}.")
    if wanted.arch != device.arch.name:
        hint = f" Use ckreg.emulate({wanted.arch!r})." if wanted.arch.startswith("gfx") else ""
        raise NoInstanceError(f"{wanted!r} cannot run on arrays on {device.arch}.{hint}")
    for _, verdict in ranking.rank(signature, device, [wanted]).refused:
        raise NoInstanceError(f"{wanted.name} does not support {signature}. {verdict.reason}")
    return wanted


@functools.cache
def _cpu_function(library: Path, symbol: str) -> int | None:
    return ctypes.cast(ctypes.CDLL(str(library))[symbol], ctypes.c_void_p).value


@functools.cache
def _gpu_function(instance: Instance[Any], device: Device) -> Any:
    kernel = instance.kernel()
    assert isinstance(kernel, GpuKernel)
    code = compiler.code_object(kernel.source, instance.arch)
    return _load(device, code, kernel.symbol, kernel.threads, kernel.dynamic_lds_bytes)


@functools.cache
def _load(device: Device, code: bytes, symbol: str, threads: int, lds_bytes: int) -> Any:
    """Once for all instances that share a binary, and for good: a graph may launch it later."""
    driver = native.module().driver(device.arch.platform)
    return driver.load(device.index, code, symbol, threads, lds_bytes)
