"""batchnorm_forward and batchnorm_infer."""

from typing import Any

import numpy as np

from ckreg.example import Example
from ckreg.instance import Instance
from ckreg.ops import _options
from ckreg.ops._normalise import (
    BatchnormProblem,
    batchnorm_plan,
    find_channels,
    moments,
    others_than,
    spread,
    statistics_dtype,
)
from ckreg.ops._reference import Values, wide
from ckreg.ops._rehearsal import operation
from ckreg.ops._walk_call import Layout, begin, optional, output_like, run
from ckreg.ops.walk import Plan, Role

# The slots. layernorm has those of the forward pass, up to invstd.
_COMMON: dict[str, Role] = {"x": "input", "out": "output", "weight": "side", "bias": "side"}
_INFER = _COMMON | dict.fromkeys(("eps", "mean", "variance"), _COMMON["bias"])
_FORWARD = _COMMON | dict.fromkeys(
    ("eps", "mean", "invstd", "running_mean", "running_var", "momentum", "correction"),
    _COMMON["bias"],
)


class BatchnormForward(BatchnormProblem):
    op = "batchnorm_forward"

    def example(self) -> Example:
        inputs = self.tensor(), self.per_channel(), self.per_channel()
        return Example(batchnorm_forward, inputs, {"channel_axis": self.channel_axis})


class BatchnormInfer(BatchnormProblem):
    op = "batchnorm_infer"

    def example(self) -> Example:
        inputs = self.tensor(), *[self.per_channel()] * 4
        by_row = (0,) * (self.channel_axis % len(self.shape) > 0)
        return Example(batchnorm_infer, inputs, {"channel_axis": self.channel_axis}, by_row=by_row)


def infer_reference(
    x: Values,
    mean: Values,
    variance: Values,
    weight: Values | None = None,
    bias: Values | None = None,
    *,
    eps: float = 1e-5,
    channel_axis: int = 1,
) -> Any:
    axes = others_than(channel_axis, x.ndim)
    with np.errstate(all="ignore"):
        normal = (wide(x) - spread(mean, 0, axes)) / np.sqrt(spread(variance, 1, axes) + eps)
        return normal * spread(weight, 1, axes) + spread(bias, 0, axes)


def forward_reference(
    x: Values,
    weight: Values | None = None,
    bias: Values | None = None,
    *,
    eps: float = 1e-5,
    channel_axis: int = 1,
) -> tuple[Values, Values, Values]:
    *statistics, centred = moments(x, others_than(channel_axis, x.ndim))
    mean, variance = (each.ravel() for each in statistics)
    zeros = np.zeros_like(mean)
    y = infer_reference(centred, zeros, variance, weight, bias, eps=eps, channel_axis=channel_axis)
    return y, mean, 1 / np.sqrt(variance + eps)


def batchnorm_forward(
    x: Any,
    weight: Any = None,
    bias: Any = None,
    *,
    running_mean: Any = None,
    running_var: Any = None,
    momentum: float = 0.1,
    unbiased: bool = True,
    eps: float = 1e-5,
    channel_axis: int = 1,
    out: Any = None,
    instance: Instance[Any] | str | None = None,
) -> tuple[Any, Any, Any]:
    """Normalises each channel by its own statistics. Returns y, the mean and 1 / sqrt(var + eps).

    The running statistics are updated in place, by `momentum` of the way to the new ones.
    `running_var` follows the unbiased variance, as in PyTorch; with `unbiased=False`, as in CK.
    """
    call = begin(x)
    source = call.input("x", x)
    axis, channels = find_channels(source.shape, channel_axis)
    scale, shift = optional(call, "weight", weight), optional(call, "bias", bias)
    running = []
    for name, array in ("running_mean", running_mean), ("running_var", running_var):
        old = optional(call, name, array)
        running.append(old and call.output(name, array, channels, old.dtype, name))
    given, dtype = _options.outputs(out, 3), statistics_dtype(source.dtype)
    y = output_like(call, "out[0]", given[0], source, source.shape, source.dtype, "x")
    mean = call.output("out[1]", given[1], channels, dtype)
    invstd = call.output("out[2]", given[2], channels, dtype)
    eps, momentum = _options.number("eps", eps, 0), _options.number("momentum", momentum, 0, 1)
    correction = float(_options.switch("unbiased", unbiased))
    operands = source, y, scale, shift, eps, mean, invstd, *running, momentum, correction
    run(call, "batchnorm_forward", _describe_forward, axis, operands, instance)
    return y.array, mean.array, invstd.array


def batchnorm_infer(
    x: Any,
    mean: Any,
    variance: Any,
    weight: Any = None,
    bias: Any = None,
    *,
    eps: float = 1e-5,
    channel_axis: int = 1,
    out: Any = None,
    instance: Instance[Any] | str | None = None,
) -> Any:
    """Returns (x - mean) / sqrt(variance + eps) * weight + bias, with one of each a channel."""
    call = begin(x)
    source = call.input("x", x)
    axis, _ = find_channels(source.shape, channel_axis)
    statistics = call.input("mean", mean), call.input("variance", variance)
    scale, shift = optional(call, "weight", weight), optional(call, "bias", bias)
    y = output_like(call, "out", out, source, source.shape, source.dtype, "x")
    operands = source, y, scale, shift, _options.number("eps", eps, 0), *statistics
    run(call, "batchnorm_infer", _describe_infer, axis, operands, instance)
    return y.array


def _describe_forward(axis: int, *layouts: Layout) -> Plan:
    return batchnorm_plan(BatchnormForward, axis, _FORWARD, layouts)


def _describe_infer(axis: int, *layouts: Layout) -> Plan:
    return batchnorm_plan(BatchnormInfer, axis, _INFER, layouts)


OPERATIONS = [
    operation(BatchnormForward, forward_reference),
    operation(BatchnormInfer, infer_reference),
]
