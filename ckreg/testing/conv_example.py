"""What the profiler runs for a convolution."""

import math
from functools import partial
from typing import Any

from ckreg.example import Example, Random
from ckreg.ops.conv import backward, forward
from ckreg.ops.conv.problems import ConvProblem, GroupedConvBackwardData, GroupedConvForward
from ckreg.ops.conv.signature import Stored
from ckreg.testing import conv_bound


def example(problem: ConvProblem) -> Example:
    signature = problem.signature()
    geometry = signature.geometry

    def random(stored: Stored) -> Random:
        reach = 4 if stored.dtype == "i8" else 1
        shape, strides = map(geometry.trimmed, stored[:2])
        return Random(shape, stored.dtype, strides, -reach, reach)

    x, w, y = map(random, (signature.x, signature.w, signature.y))
    options: dict[str, Any] = problem.model_dump(
        include={"stride", "padding", "dilation", "groups"}
    )
    pose = partial(Example, options=options, flops=geometry.flops)
    if isinstance(problem, GroupedConvBackwardData):
        function = backward.grouped_conv_backward_data
        return pose(function, [x.shape, w, y], bound=conv_bound.backward_data, out=x, by_row=(2,))
    if not isinstance(problem, GroupedConvForward):
        options["k_batch"] = signature.k_batch
        inputs, bound = [x, w.shape, y], conv_bound.backward_weight
        return pose(backward.grouped_conv_backward_weight, inputs, bound=bound, out=w)

    options |= problem.model_dump(include={"activation", "amax", "winograd"})
    options["out_dtype"] = y.dtype
    if problem.bias:
        options["bias"] = Random(w.shape[:1], "f32")
    if problem.scales:
        small = 1 / math.sqrt(max(math.prod(w.shape[1:]), 1))
        options["scale_x"] = Random((1,), "f32", low=small / 2, high=small)
        options["scale_weight"] = Random(w.shape[:1], "f32", low=0.5)
        options["scale_out"] = Random((1,), "f32", low=0.5)
    return pose(
        forward.grouped_conv_forward,
        [x, w],
        bound=partial(conv_bound.forward, x.dtype),
        out=(y, Random((), "f32")) if problem.amax else y,
        by_row=() if problem.amax else (0,),
    )
