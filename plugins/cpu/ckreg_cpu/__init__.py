"""The cpu backend: SIMD microkernels on a pool of threads."""

from collections.abc import Iterable

import ckreg
from ckreg.plugin import Arch, products_of
from ckreg_cpu import catalogue
from ckreg_cpu.instance import CpuGemm


@ckreg.hookimpl
def ckreg_instances(op: str, arch: Arch) -> Iterable[CpuGemm]:
    if arch.platform != "cpu":
        return ()
    return [
        CpuGemm(op, "cpu", arch.name, product.dtype, "***", params)
        for product in products_of(op)
        for params in catalogue.table(product.kind)
    ]
