"""A model of one core's time, by which the factory ranks the instances."""

from ckreg.plugin import Signature
from ckreg_cpu.catalogue import CpuParams
from ckreg_cpu.processor import ISAS

CYCLES_PER_MICROSECOND = 3000


def estimate_microseconds(params: CpuParams, signature: Signature) -> float:
    isa = ISAS[params.isa]
    m, n, k = signature.m.typical, signature.n.typical, signature.k.typical
    per_cycle = isa.vector_bytes / 4 * (2 if isa.fused else 1)
    cycles = (m + 8) * (n + 8) * (k + 8) / per_cycle * (1 + abs(params.stream_m - 8) / 100)
    return signature.groups * cycles / CYCLES_PER_MICROSECOND
