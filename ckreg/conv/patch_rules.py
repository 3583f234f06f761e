"""What the patch instances take."""

from typing import TYPE_CHECKING

from ckreg.instance import Mismatch, Rule
from ckreg.ops.conv.geometry import Axis
from ckreg.ops.conv.signature import BACKWARD_DATA, BACKWARD_WEIGHT, ConvSignature

if TYPE_CHECKING:
    from ckreg.conv.patch import PatchConv

_GROUPS = 1, 2, 4, 8, 16, 32
_MOST_STRIDE = 4


def _groups(instance: "PatchConv", signature: ConvSignature) -> Mismatch | None:
    geometry, sizes = signature.geometry, _GROUPS[: -1 if instance.op == BACKWARD_WEIGHT else None]
    if not signature.has_products:
        return Mismatch("an empty tensor", "some elements in each")
    if geometry.channels != geometry.filters or geometry.channels not in sizes:
        found = f"{geometry.channels} channels and {geometry.filters} filters in a group"
        return Mismatch(found, f"as many of each, and one of {sizes}")
    if (channels := signature.x.shape[1]) % 8 or channels > 2**24:
        return Mismatch(f"{channels} channels", "a multiple of 8, up to 2**24")
    return None


def _filter(instance: "PatchConv", signature: ConvSignature) -> Mismatch | None:
    first, *axes = signature.geometry.axes
    stride = 1 if instance.op == BACKWARD_DATA else _MOST_STRIDE
    if first != Axis() or any(a.taps > 7 or a.stride > stride or a.dilation > 1 for a in axes):
        found = [axis[1:4] for axis in signature.geometry.axes[-signature.geometry.rank :]]
        return Mismatch(
            f"taps, stride and dilation of {found}",
            f"at most (7, {stride}, 1) on one or two axes",
        )
    if (count := instance.fragments(signature)) > instance.params.fragments:
        return Mismatch(f"{count} taps of 16 channels", f"at most {instance.params.fragments}")
    return None


def _vectors(instance: "PatchConv", signature: ConvSignature) -> Mismatch | None:
    for tensor, count in zip(
        instance.images(signature), (8, 8 if instance.op == BACKWARD_WEIGHT else 4), strict=True
    ):
        if not all(0 <= stride < 2**32 for stride in tensor.byte_strides):
            return Mismatch(f"an image with strides {tensor.strides}", "0 to 4 GiB")
        if not tensor.has_runs(count):
            return Mismatch(
                f"an image with strides {tensor.strides}", f"aligned runs of {count} channels"
            )
    return None


RULES = (Rule("groups", _groups), Rule("filter", _filter), Rule("vectors", _vectors))
