"""Makes the plan for a signature that the native runtime has not seen. Later calls skip this."""

import ctypes
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ckreg import arrays, compiler, devices, dtypes, emulation, native, ranking, registry
from ckreg.devices import Device
from ckreg.errors import ArgumentError, ArgumentTypeError, NoInstanceError, unknown_name
from ckreg.instance import Estimate, Instance
from ckreg.kernel import CpuKernel, EntryPoint, GpuKernel
from ckreg.products import PRODUCTS
from ckreg.signature import Signature

PLAN_CACHE_SIZE = 4096


@functools.cache
def dispatcher() -> Any:
    return native.module().Dispatcher(
        dtypes=list(dtypes.DTYPES.values()),
        default_outputs=[product.dtype for product in PRODUCTS.values()],
        parse_dtype=dtypes.parse,
        library_of=arrays.library_of,
        emulation=emulation.TARGET,
        make_plan=_make_plan,
        max_plans=PLAN_CACHE_SIZE,
    )


def _make_plan(
    place: tuple[str, int],
    emulated: tuple[str, int] | None,
    wanted: object,
    shape: Sequence[Any],
    **fields: Any,
) -> Any:
    signature = Signature.from_native(shape, **fields)
    device = _device(*place, emulated)
    instance, estimate = _choose(signature, device, wanted)
    kernel, runtime = instance.kernel(), native.module()
    k_batch = signature.k_batch or estimate.k_batch
    k_batch = runtime.STREAM_K if k_batch == "stream" else k_batch
    if isinstance(kernel, CpuKernel):
        functions = (
            _cpu_function(kernel.library, name) for name in (kernel.symbol, kernel.rows_symbol)
        )
        return runtime.Plan.cpu(*functions, k_batch, kernel.workspace_bytes)

    # HIP needs grid times block under 2**32, and CUDA the grid under 2**31.
    max_blocks = (2**31 - 1) // kernel.threads
    if kernel.blocks_per_unit:
        max_blocks = kernel.blocks_per_unit * device.compute_units
    gemm, rows = _launchers(instance, device, bool(emulated))
    return runtime.Plan.gpu(kernel, gemm, rows, max_blocks, device.compute_units, k_batch)


def _device(platform: str, index: int, emulated: tuple[str, int] | None) -> Device:
    if not emulated:
        return devices.CPU if platform == "cpu" else devices.gpu(platform, index)
    if platform != "cpu":
        raise ArgumentError(f"The emulator takes host arrays, but these are on {platform}:{index}.")
    return emulation.device(emulated)


def _choose(signature: Signature, device: Device, wanted: object) -> tuple[Instance[Any], Estimate]:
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
    outcome = ranking.rank(signature, device, [wanted])
    for _, verdict in outcome.refused:
        raise NoInstanceError(f"{wanted.name} does not support {signature}. {verdict.reason}")
    return outcome.supported[0]


@functools.cache
def _cpu_function(library: Path, symbol: str | None) -> int | None:
    return ctypes.cast(ctypes.CDLL(str(library))[symbol], ctypes.c_void_p).value if symbol else 0


@functools.lru_cache(maxsize=256)
def _launchers(instance: Instance[Any], device: Device, emulated: bool) -> tuple[Any, Any]:
    """For the GEMM kernel, and for the row kernel if there is one."""

    def launcher(entry: EntryPoint) -> Any:
        code = compiler.code_object(entry.source, instance.arch)
        if emulated:
            return emulation.launcher(entry, code)
        return _load(device, code, entry.symbol, entry.threads, entry.dynamic_lds_bytes)

    kernel = instance.kernel()
    assert isinstance(kernel, GpuKernel)
    return launcher(kernel), kernel.rows and launcher(kernel.rows)


@functools.cache
def _load(device: Device, code: bytes, symbol: str, threads: int, lds_bytes: int) -> Any:
    """Once for all instances that share a binary, and for good: a graph may launch it later."""
    driver = native.module().driver(device.arch.platform)
    return driver.load(device.index, code, symbol, threads, lds_bytes)
