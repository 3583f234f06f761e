"""A model of one core's time, by which the factory ranks the instances."""

from math import ceil, hypot

from ckreg.plugin import Signature
from ckreg_cpu.catalogue import STREAM_CROSSOVER, CpuParams
from ckreg_cpu.processor import ISAS

CYCLES_PER_MICROSECOND = 3000
MEMORY_BYTES_PER_CYCLE = 7  # what one core's outstanding cache misses can carry
CYCLES_PER_GROUP = 300  # choosing a kernel, and the branches that a new shape mispredicts
CYCLES_PER_MOVE = 3  # to pack a vector, or to add one to the sums of earlier blocks
L2_BYTES = 512 * 1024  # the least on a current server core
L3_SLOWDOWN = 1.05  # when a block of A outgrows L2
# A signature shows only the typical group. Others in the same call may lie between an
# instance's `stream_m` and the crossover, and get the slower kernel.
MISROUTED_SLOWDOWN = 1.05

_ELEMENT_BYTES = {"f16": 2, "bf16": 2, "f32": 4, "f64": 8}


def estimate_microseconds(params: CpuParams, signature: Signature) -> float:
    isa = ISAS[params.isa]
    element_bytes = _ELEMENT_BYTES[signature.dtype[0]]
    sum_bytes = max(element_bytes, 4)
    lanes = isa.vector_bytes // sum_bytes
    m, n = sorted((signature.m.typical, signature.n.typical))  # the kernels may transpose
    k = max(signature.k.typical, 1)  # the zeros of K = 0 take one pass too

    multiplying = m * n * k / lanes / (2 if isa.fused else 1)
    if m <= params.stream_m:
        moved = m * k + m * n + n * k * m / STREAM_CROSSOVER  # as packing does, at the crossover
    else:
        moved = m * k * ceil(n / params.block_n) + n * k * ceil(m / params.block_m)
        moved += m * n * ceil(k / params.block_k)
        if min(m, params.block_m) * min(k, params.block_k) * sum_bytes > L2_BYTES:
            multiplying *= L3_SLOWDOWN
    waiting = (m + n) * k * element_bytes / MEMORY_BYTES_PER_CYCLE

    # Prefetching overlaps the two, but never perfectly, so less arithmetic always ranks higher.
    working = multiplying + moved / lanes * CYCLES_PER_MOVE
    cycles = CYCLES_PER_GROUP + hypot(working, waiting)
    if params.stream_m != STREAM_CROSSOVER:
        cycles *= MISROUTED_SLOWDOWN
    return signature.groups * cycles / CYCLES_PER_MICROSECOND
