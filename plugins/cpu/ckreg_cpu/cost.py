"""A model of one core's time, by which the factory ranks the instances, and the choice of k_batch.

Neither reads the thread count, which would then change the bits of a result.
"""

from math import ceil, hypot

from ckreg.plugin import Estimate, Product, Signature
from ckreg_cpu.catalogue import STREAM_CROSSOVER, CpuParams, sum_bytes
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

CUT_MULTIPLE = 48  # the least rows or columns that a thread takes, as in src/schedule.hpp
ENOUGH_TASKS = 32  # for a server's cores; more parts would only add partials
MIN_PART_DEPTH = 2048  # at which adding a part costs under 1% of multiplying it
MIN_PART_WORK = 2e6  # multiply-adds; less is over before a sleeping thread has woken

_ELEMENT_BYTES = {"i4": 0.5, "f16": 2, "bf16": 2, "f32": 4, "f64": 8, "c64": 8, "c128": 16}


def choose_k_batch(signature: Signature) -> int:
    """Cuts K only when the outputs are too few to share among threads."""
    m, n, k = signature.m.typical, signature.n.typical, signature.k.typical
    tasks = signature.groups * ceil(m / CUT_MULTIPLE) * ceil(n / CUT_MULTIPLE)
    work = (m + 8) * (n + 8) * k  # as src/schedule.cpp counts it
    limits = ENOUGH_TASKS / max(tasks, 1), k / MIN_PART_DEPTH, work / MIN_PART_WORK
    return max(int(min(limits)), 1)


def estimate(params: CpuParams, product: Product, signature: Signature) -> Estimate:
    isa = ISAS[params.isa]
    lanes = isa.vector_bytes // sum_bytes(product.kind)
    m, n = signature.m.typical, signature.n.typical
    k = max(signature.k.typical, 1)  # the zeros of K = 0 take one pass too
    input_bytes = (m * _ELEMENT_BYTES.get(product.a, 1) + n * _ELEMENT_BYTES.get(product.b, 1)) * k
    k_batch = signature.k_batch if isinstance(signature.k_batch, int) else choose_k_batch(signature)

    m, n = sorted((m, n))  # the kernels may transpose
    if product.kind in ("c64", "c128"):
        m, k = 2 * m, 2 * k  # the real product that stands for it
    multiplying = m * n * k / lanes / (2 if isa.fused else 1)
    if m <= params.stream_m:
        moved = m * k + m * n + n * k * m / STREAM_CROSSOVER  # as packing does, at the crossover
    else:
        moved = m * k * ceil(n / params.block_n) + n * k * ceil(m / params.block_m)
        moved += m * n * ceil(k / params.block_k)
        if min(m, params.block_m) * min(k, params.block_k) * sum_bytes(product.kind) > L2_BYTES:
            multiplying *= L3_SLOWDOWN
    moving = moved / lanes * CYCLES_PER_MOVE
    waiting = input_bytes / MEMORY_BYTES_PER_CYCLE

    # Prefetching overlaps the two, but never perfectly, so less arithmetic always ranks higher.
    cycles = CYCLES_PER_GROUP + hypot(multiplying + moving, waiting)
    if params.stream_m != STREAM_CROSSOVER:
        cycles *= MISROUTED_SLOWDOWN
    scale = signature.groups / CYCLES_PER_MICROSECOND
    details = {"us multiplying": multiplying, "us packing": moving, "us on memory": waiting}
    return Estimate(cycles * scale, k_batch, {what: part * scale for what, part in details.items()})
