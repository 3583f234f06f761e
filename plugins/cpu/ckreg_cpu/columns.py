"""Lays out what a filter meets as the rows of a matrix, a bounded block at a time."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ckreg.plugin import conv

Values = NDArray[Any]
Meetings = list[tuple[slice, slice]]
BLOCK_BYTES = 4 << 20  # which stay in L3 between the copy and the product
MIN_ROWS = 192  # with fewer, packing the weights would show


class Block(NamedTuple):
    images: slice
    groups: slice
    positions: tuple[slice, ...]

    def of(self, tensor: Values) -> Values:
        """Of [groups, images, D, H, W, channels]."""
        return tensor[self.groups, self.images, *self.positions]


def blocks(shape: tuple[int, ...], row_bytes: int) -> Iterator[Block]:
    """Covers a tensor of that form. Each of its positions takes `row_bytes`."""
    lengths = shape[1], shape[0], *shape[2:5]
    room, cuts = max(BLOCK_BYTES // max(row_bytes, 1), MIN_ROWS), []
    for length in reversed(lengths):
        parts = -(-length // max(room, 1))
        step = -(-length // max(parts, 1))
        cuts.append([slice(at, min(at + step, length)) for at in range(0, length, max(step, 1))])
        room //= max(length, 1)
    for images, groups, *positions in itertools.product(*reversed(cuts)):
        yield Block(images, groups, tuple(positions))


def empty(shape: tuple[int, ...], dtype: Any, planar: bool) -> Values:
    """[groups, images, D, H, W, ...]. If planar, positions lie innermost and channels outside."""
    rest = range(5, len(shape))
    order = [0, *rest[-1:], *rest[:-1], 1, 2, 3, 4] if planar else list(range(len(shape)))
    return np.empty([shape[axis] for axis in order], dtype).transpose(np.argsort(order))


def as_matrices(tensor: Values) -> Values | None:
    """A view of that form as [groups, positions, channels], if its strides allow one."""
    if conv.flat_stride(tensor.shape[1:5], tensor.strides[1:5]) is None:
        return None
    return tensor.reshape(len(tensor), math.prod(tensor.shape[1:5]), tensor.shape[5])


def by_depth(tensor: Values, planar: bool) -> Values:
    """Makes the last four axes, which are taps and channels, into one."""
    tensor = np.moveaxis(tensor, -1, -4) if planar else tensor
    return tensor.reshape(*tensor.shape[:-4], math.prod(tensor.shape[-4:]))


def gather(source: Values, sweeps: conv.passes.Pass, block: Block, planar: bool) -> Values:
    """Gives [groups, positions, taps and channels], with zeros for the padding."""
    source = source[block.groups, block.images]
    counts = [cut.stop - cut.start for cut in block.positions]
    taps = [sweep.taps for sweep in sweeps]
    meetings = list(map(_meetings, sweeps, block.positions, source.shape[2:5]))
    if taps == [1, 1, 1] and [m[0][0] for m in meetings] == [slice(0, n) for n in counts]:
        matrices = as_matrices(source[:, :, *(each[0][1] for each in meetings)])
        if matrices is not None:
            return matrices

    found = empty((*source.shape[:2], *counts, *taps, source.shape[5]), source.dtype, planar)
    # As plain bits, NumPy copies every dtype quickly.
    bits, source = found.view(f"u{found.itemsize}"), source.view(f"u{found.itemsize}")
    if planar and math.prod(taps) > 1 and abs(source.strides[4]) > source.itemsize:
        source, meetings = _made_planar(source, meetings, found.size)
    for axis, each in enumerate(meetings):
        ends = np.moveaxis(bits, (5 + axis, 2 + axis), (0, 1))
        for idx, (kept, _) in enumerate(each):
            ends[idx, : kept.start] = ends[idx, kept.stop :] = 0
    for tap in itertools.product(*map(range, taps)):
        inside, met = zip(
            *(each[idx] for each, idx in zip(meetings, tap, strict=True)), strict=True
        )
        bits[:, :, *inside, *tap] = source[:, :, *met]
    found = by_depth(found, planar)
    return found.reshape(len(found), math.prod(found.shape[1:5]), found.shape[5])


def _made_planar(
    source: Values, meetings: list[Meetings], most: int
) -> tuple[Values, list[Meetings]]:
    """Transposes the part that is met once, and not for each tap, unless that part is too large."""
    cuts, moved = [], []
    for each in meetings:
        first = min((met.start for _, met in each if met.stop), default=0)
        cuts.append(slice(first, max(met.stop for _, met in each)))
        moved.append(
            [
                (own, slice(m.start - first, m.stop - first, m.step) if m.stop else m)
                for own, m in each
            ]
        )
    part = source[:, :, *cuts]
    if part.size > most:
        return source, meetings
    copy = empty(part.shape, part.dtype, planar=True)
    copy[...] = part
    return copy, moved


def _meetings(sweep: conv.passes.Sweep, cut: slice, size: int) -> Meetings:
    """For each tap, the block's positions at which it lies in the source, and where it lies."""
    found, count, stride = [], cut.stop - cut.start, sweep.stride
    for tap in range(sweep.taps):
        at = sweep.origin + cut.start * stride + tap * sweep.dilation
        first = min(max(-(at // stride), 0), count)
        end = max(min(-((at - size) // stride), count), first)
        met = slice(at + first * stride, at + end * stride, stride) if first < end else slice(0, 0)
        found.append((slice(first, end), met))
    return found
