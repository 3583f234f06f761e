"""The cpu backend: SIMD microkernels on a pool of threads."""

from collections.abc import Iterable

import ckreg
from ckreg.plugin import GEMM_OPS, Arch
from ckreg_cpu import catalogue
from ckreg_cpu.instance import CpuGemm


@ckreg.hookimpl
def ckreg_instances(op: str, arch: Arch) -> Iterable[CpuGemm]:
    if op not in GEMM_OPS or arch.platform != "cpu":
        return ()
    return [
        CpuGemm(op, "cpu", arch.name, dtype, "***", params)
        for dtype in catalogue.DTYPES
        for params in catalogue.table(dtype[0])
    ]
