"""The cpu suite: ckreg on NumPy arrays and on PyTorch tensors, beside loops over both."""

import time
from collections.abc import Callable

import numpy as np
import report
import torch
import workloads

import ckreg
from ckreg.dtypes import DTYPES
from ckreg.testing import Torch

_SECONDS = 0.5  # of timed calls, for each figure
# Idle OpenBLAS and OpenMP threads spin for a while, which would slow whoever is timed next.
_SETTLE_SECONDS = 0.25


def milliseconds(call: Callable[[], object]) -> float:
    time.sleep(_SETTLE_SECONDS)
    call()
    times: list[float] = []
    while len(times) < 5 or sum(times) < _SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * float(np.median(times))


def run(case: workloads.Case, dtype: str, on_numpy: report.Table, on_torch: list[tuple]) -> None:
    rng, kind = np.random.default_rng(0), DTYPES[dtype].numpy
    a = [rng.standard_normal((m, k), np.float32).astype(kind) for m, _, k in case.groups]
    b = [rng.standard_normal((n, k), np.float32).astype(kind).T for _, n, k in case.groups]
    ta = [Torch("cpu").upload(x) for x in a]
    tb = [Torch("cpu").upload(x.T).T for x in b]
    report.verify(a, b, ckreg.grouped_gemm(a, b))
    report.verify(ta, tb, ckreg.grouped_gemm(ta, tb))

    def numpy_loop() -> object:
        # NumPy's own 16-bit product does not use BLAS, and is a hundred times slower than this.
        return [
            (x.astype(np.float32, copy=False) @ y.astype(np.float32, copy=False)).astype(
                kind, copy=False
            )
            for x, y in zip(a, b, strict=True)
        ]

    def torch_loop() -> object:
        return [torch.mm(x, y) for x, y in zip(ta, tb, strict=True)]

    def torch_f32_loop() -> object:
        return [torch.mm(x.float(), y.float()).to(x.dtype) for x, y in zip(ta, tb, strict=True)]

    loops = {"NumPy": numpy_loop, "PyTorch": torch_loop, "PyTorch through f32": torch_f32_loop}
    peers = {name: milliseconds(loop) for name, loop in loops.items()}
    name = f"{case.name}, {dtype}"
    on_numpy.add(name, milliseconds(lambda: ckreg.grouped_gemm(a, b)), peers)
    on_torch.append((name, milliseconds(lambda: ckreg.grouped_gemm(ta, tb)), peers))


def main() -> None:
    parser = report.parser(__doc__)
    parser.add_argument("--dtype", nargs="+", default=["f32", "bf16", "f16"])
    options = parser.parse_args()
    cases = [case for case in workloads.load("cpu", options.seed) if options.case in case.name]
    table, on_torch = (
        report.Table(f"cpu, ms, on NumPy arrays, {torch.get_num_threads()} threads"),
        [],
    )
    for dtype in options.dtype:
        for case in cases:
            run(case, dtype, table, on_torch)
    table.finish()
    table = report.Table("cpu, ms, on PyTorch tensors")
    for row in on_torch:
        table.add(*row)
    table.finish()


if __name__ == "__main__":
    main()
