"""What the depthwise instances take."""

from typing import TYPE_CHECKING

from ckreg.instance import Mismatch, Rule
from ckreg.ops.conv.signature import ConvSignature

if TYPE_CHECKING:
    from ckreg.conv.depthwise import DepthwiseConv

# Along the last axis. A thread holds a row of the filter, and all that it meets, in registers.
_MOST_TAPS, _MOST_STRIDE, _MOST_DILATION = 9, 4, 16
FILTER_BYTES = 2**14  # of LDS


def _depthwise(instance: "DepthwiseConv", signature: ConvSignature) -> Mismatch | None:
    geometry = signature.geometry
    if not signature.has_products:
        return Mismatch("an empty tensor", "some elements in each")
    if (geometry.channels, geometry.filters) != (1, 1):
        found = f"{geometry.channels} channels and {geometry.filters} filters in a group"
        return Mismatch(found, "one of each")
    return None


def _filter(instance: "DepthwiseConv", signature: ConvSignature) -> Mismatch | None:
    last, tile = signature.geometry.axes[2], instance.params
    most = FILTER_BYTES // (4 * tile.lanes * tile.channels)
    images = signature.x, signature.y
    dilation = 1 if last.taps > 3 else _MOST_DILATION
    for what, found, limit in (
        ("taps along the last axis", last.taps, _MOST_TAPS),
        ("as the last stride", last.stride, _MOST_STRIDE),
        ("as the last dilation", last.dilation, dilation),
        ("bytes between neighbours", max(abs(t.byte_strides[4]) for t in images), 2**31 - 1),
        ("taps", signature.geometry.taps, most),
    ):
        if found > limit:
            return Mismatch(f"{found} {what}", f"at most {limit}")
    return None


def _vectors(instance: "DepthwiseConv", signature: ConvSignature) -> Mismatch | None:
    count = instance.params.channels
    if signature.geometry.groups % count:
        return Mismatch(f"{signature.geometry.groups} channels", f"a multiple of {count}")
    for name, tensor in ("x", signature.x), ("y", signature.y):
        if not tensor.has_runs(count):
            return Mismatch(
                f"{name} with strides {tensor.strides}", f"aligned runs of {count} channels"
            )
    return None


RULES = (Rule("depthwise", _depthwise), Rule("filter", _filter), Rule("vectors", _vectors))
