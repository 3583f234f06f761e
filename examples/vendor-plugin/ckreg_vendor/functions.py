"""Each takes what its ckreg function does, already checked, and fills `out`."""

from typing import Any

import torch

import ckreg

_ALIGNMENT = 16  # bytes, of grouped_mm's pointers and strides
_MAX_GROUPS = 1023  # of grouped_mm on a GPU


def matmul(a: Any, b: Any, *, out: Any) -> None:
    torch.matmul(a, b, out=out)


def bmm(a: Any, b: Any, *, out: Any) -> None:
    torch.bmm(a.expand(len(out), -1, -1), b.expand(len(out), -1, -1), out=out)


def matmul_loop(a: list[Any], b: list[Any], *, out: list[Any]) -> None:
    for left, right, result in zip(a, b, out, strict=True):
        torch.matmul(left, right, out=result)


def grouped_mm(a: Any, b: Any, offsets: Any, *, out: Any) -> None:
    """It has no `out=`, trusts the offsets and leaves the rows past the last one unwritten."""
    if len(b) > _MAX_GROUPS and b.is_cuda:
        raise ckreg.ArgumentError(f"b has {len(b)} groups, and grouped_mm takes {_MAX_GROUPS}.")
    if not (a.numel() and b.numel()):
        out.zero_()
        return
    ends = offsets.clamp(0, len(a)).cummax(0).values
    result = torch.nn.functional.grouped_mm(_aligned(a), _aligned(b), offs=ends)
    is_past = torch.arange(len(a), device=a.device)[:, None] >= ends[-1]
    torch.where(is_past, result.new_zeros(()), result, out=out)


def _aligned(x: Any) -> Any:
    """The tensor itself if grouped_mm takes it, else a padded copy."""
    unit = _ALIGNMENT // x.itemsize
    for lines in x, x.mT:
        *outer, inner = lines.stride()
        fits = inner == 1 and outer[-1] >= lines.shape[-1] and all(s % unit == 0 for s in outer)
        if fits and x.data_ptr() % _ALIGNMENT == 0:
            return x
    cols = x.shape[-1]
    return x.new_empty((*x.shape[:-1], -(-cols // unit) * unit))[..., :cols].copy_(x)
