"""The memory-bound operations beside PyTorch and cuBLAS, on the GPU or the CPU."""

import argparse
import contextlib
import sys
from collections.abc import Callable
from typing import Any

import cpu
import gpu_timing
import host
import memory_blas
import memory_cases
import report
import torch
from memory_cases import Maker, Row

import ckreg
from ckreg import devices, factory

SUITES = {
    "headline": memory_cases.headline,
    "others": memory_cases.others,
    "small": memory_cases.small,
    "blas": memory_blas.rows,
}
_MOST_DIFFERENCE = 2**-8  # Both sides round, and PyTorch some partial sums too.


def first_array(result: Any) -> torch.Tensor:
    result = result[0] if isinstance(result, tuple) else result
    return (torch.stack(result) if isinstance(result, list) else result).float()


def verify(row: Row, **options: object) -> None:
    theirs = first_array((row.expected or row.peer)())
    if not (first_array(row.ours(**options)) - theirs).norm() <= _MOST_DIFFERENCE * theirs.norm():
        raise AssertionError(f"{row.name} differs from its peer")


def every_instance(row: Row, time: Callable[..., float]) -> str:
    times: dict[str, float] = {}
    for instance in factory.get_instances(row.ours.func.__name__, arch="native"):
        with contextlib.suppress(ckreg.NoInstanceError):
            verify(row, instance=instance)
            times[instance.params.label] = time(lambda i=instance: row.ours(instance=i))
    return " ".join(f"{label}={time:.3g}" for label, time in times.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=("cuda", "cpu"))
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; all that apply if none")
    parser.add_argument("--dtype", help="PyTorch's name; float16 on a GPU and float32 on the CPU")
    parser.add_argument("--all-instances", action="store_true", help="time each instance too")
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    time = gpu_timing.in_graph if on_gpu else cpu.milliseconds
    make = Maker(
        options.device, getattr(torch, options.dtype or ("float16" if on_gpu else "float32"))
    )
    bytes_per_us = 1e3 * devices.resolve("native")[0].arch.memory_gb_s
    torch.manual_seed(0)
    for suite in options.suites or [name for name in SUITES if on_gpu or name != "blas"]:
        table = report.Table(f"{suite} on {options.device}, {'us' if on_gpu else 'ms'}")
        for row in SUITES[suite](make, 64 if on_gpu else 8):
            try:
                verify(row)
            except NotImplementedError as error:  # PyTorch's CPU kernels lack some dtypes.
                print(f"{row.name} has no peer: {error}", file=sys.stderr)
                continue
            ours, notes = time(row.ours), dict[str, object]()
            if on_gpu and suite == "small":
                calls = {"host, ckreg": row.ours, "host, peer": row.peer}
                notes = {
                    k: f"{host.microseconds(c, torch.cuda.synchronize):.1f}"
                    for k, c in calls.items()
                }
            elif on_gpu:
                notes = {"floor": f"{row.floor_bytes / bytes_per_us:.3g}"}
            if options.all_instances:
                notes["instances"] = every_instance(row, time)
            table.add(row.name, ours, {"peer": time(row.peer)}, **notes)
        table.finish()


if __name__ == "__main__":
    main()
