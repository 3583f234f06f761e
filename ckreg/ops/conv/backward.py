"""The gradients of a convolution, with the arguments of torch.nn.grad."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from ckreg.call import Call
from ckreg.errors import ArgumentError
from ckreg.instance import Instance
from ckreg.ops._gemm import Array
from ckreg.ops.conv import calls
from ckreg.ops.conv.geometry import Lengths, Padding, geometry_of
from ckreg.ops.conv.signature import BACKWARD_DATA, BACKWARD_WEIGHT, ConvArrays


def grouped_conv_backward_data(
    x_shape: Sequence[int],
    weight: Array,
    grad_output: Array,
    stride: Lengths = 1,
    padding: Padding = 0,
    dilation: Lengths = 1,
    groups: int = 1,
    *,
    out: Array | None = None,
    out_dtype: object = None,
    instance: Instance[Any] | str | None = None,
) -> Array:
    """Returns the gradient of grouped_conv_forward for an x of this shape.

    That is also the transposed convolution of grad_output.
    """
    call = Call()
    filters, gradient = call.input("weight", weight), call.input("grad_output", grad_output)
    geometry = geometry_of(x_shape, filters.shape, stride, padding, dilation, groups)
    calls.require_result_shape(gradient, geometry)
    shape = geometry.trimmed(geometry.x_shape)
    result = calls.gradient_output(call, out, shape, out_dtype, filters, gradient)
    calls.run(call, BACKWARD_DATA, geometry, ConvArrays(result, filters, gradient), instance)
    array: Array = result.array
    return array


def grouped_conv_backward_weight(
    x: Array,
    weight_shape: Sequence[int],
    grad_output: Array,
    stride: Lengths = 1,
    padding: Padding = 0,
    dilation: Lengths = 1,
    groups: int = 1,
    *,
    k_batch: int | None = None,
    out: Array | None = None,
    out_dtype: object = None,
    instance: Instance[Any] | str | None = None,
) -> Array:
    """Returns the gradient of grouped_conv_forward for a weight of this shape.

    On a GPU the positions are cut into at most `k_batch` parts, whose f32 sums are added in a fixed
    order. `out` needs no clearing.
    """
    call = Call()
    image, gradient = call.input("x", x), call.input("grad_output", grad_output)
    geometry = geometry_of(image.shape, weight_shape, stride, padding, dilation, groups)
    calls.require_result_shape(gradient, geometry)
    if k_batch is not None:
        if not isinstance(k_batch, Integral) or k_batch < 1:
            raise ArgumentError(f"k_batch is {k_batch!r}, but must be None or 1 or more.")
        k_batch = min(int(k_batch), 2**31 - 1)
    shape = geometry.trimmed(geometry.w_shape)
    result = calls.gradient_output(call, out, shape, out_dtype, image, gradient)
    arrays = ConvArrays(image, result, gradient)
    calls.run(call, BACKWARD_WEIGHT, geometry, arrays, instance, k_batch=k_batch)
    array: Array = result.array
    return array
