"""The sizes at which a tiled kernel is most likely to be wrong."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

from ckreg.errors import NoInstanceError
from ckreg.gemm_instance import GemmInstance
from ckreg.testing.buffers import ALIGNED, HOST, ODD, Memory
from ckreg.testing.gemm import Trial


def _calls(instance: GemmInstance[Any]) -> tuple[Callable[[Trial], object], ...]:
    """Each is run plain and aligned, and the last also unaligned with a split and an epilogue."""
    m, n, k = (instance.params[f"block_{axis}"] for axis in "mnk")
    deep = (instance.params.get("stages", 1) + 3) * k  # reaches the steady part of a pipeline
    edges = [(m, n, deep), (m + 1, n - 1, k + 1), (m - 1, n + 1, 3 * k - 1)]
    if instance.op == "grouped_gemm":
        small = [(8, 8, deep + 3), (0, 3, 5), (3, 0, 5), (2, 3, 0), (1, 1, 1), (3, 4, k - 1)]
        return (lambda trial: trial.grouped_gemm(edges + small),)
    if instance.op == "batched_gemm":
        return tuple(partial(Trial.batched_gemm, batch=2, m=x, n=y, k=z) for x, y, z in edges[1:])
    if instance.op != "grouped_gemm_fixed_nk":
        return tuple(partial(getattr(Trial, instance.op), m=x, n=y, k=z) for x, y, z in edges[1:])
    rows = list(itertools.accumulate((m - 1, 0, m, m + 1, 1)))
    depths = list(itertools.accumulate((k - 1, 0, deep, k + 1)))
    cut_k = partial(Trial.weight_gradient, m=m, n=n + 1, k=depths[-1] + 2, ends=depths)
    cut_rows = partial(
        Trial.grouped_gemm_fixed_nk, rows=rows[-1] + 2, ends=rows, n=n - 1, k=3 * k + 1
    )
    return (cut_rows,) if instance.dtype[1] == "i4" else (cut_k, cut_rows)


def check_tile_edges(instance: GemmInstance[Any], memory: Memory = HOST) -> None:
    """Runs sizes at, below and above an instance's block, and empty ones, with several options."""
    calls, product = _calls(instance), instance.product
    plain = Trial(
        instance.dtype, instance.layout.replace("*", "R"), ALIGNED, memory, instance, {"k_batch": 1}
    )
    accepted = [call for call in calls if _accepts(call, plain)]
    if not accepted:
        raise AssertionError(f"{instance} refused every aligned call")

    tensors = {"bias": "gn", "c": "mn", "post_multiply": "m1"}
    if product.takes_block_scales and accepted[-1] is calls[-1]:
        tensors |= {"scale_a": "gmK", "scale_b": "gKN"}
    stream = instance.streams_k and accepted[-1] is calls[-1] and instance.op != "gemm"
    options: dict[str, Any] = {"k_batch": "stream" if stream else 2, "alpha": 0.5, "beta": -2}
    options |= {"conj_b": True} if product.kind in ("c64", "c128") else {"activation": "gelu"}
    dtype, layout = (*instance.dtype[:2], instance.outputs[-1]), instance.layout.replace("*", "C")
    if not _accepts(accepted[-1], Trial(dtype, layout, ODD, memory, instance, options, tensors)):
        accepted[-1](Trial(dtype, layout, ALIGNED, memory, instance, options, tensors))


def _accepts(call: Callable[[Trial], object], trial: Trial) -> bool:
    try:
        call(trial)
    except NoInstanceError:
        return False
    return True
