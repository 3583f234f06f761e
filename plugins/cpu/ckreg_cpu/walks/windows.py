"""Pooling, by one strided slice for each place in the window."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ckreg_cpu.views import view
from ckreg_cpu.walks import rounding
from ckreg_cpu.walks.pieces import Frame, Piece

_PIECE_POINTS = 2**18


def _planes(pooling: Any) -> Iterator[Piece]:
    """A few whole planes at a time. Channels that come last stay together."""
    plane = math.prod(pooling.lengths(pooling.source))
    batch, channels = pooling.source[0], pooling.source[pooling.channel_axis]
    together = max(_PIECE_POINTS // max(plane, 1), 64 if plane <= 2**20 else 1)
    images = max(together // max(channels, 1), 1)
    for image in range(0, batch, images):
        for channel in range(0, channels, together):
            piece = [slice(image, image + images), *[slice(None)] * (len(pooling.source) - 1)]
            piece[pooling.channel_axis] = slice(channel, channel + together)
            yield tuple(piece)


def _slices(pooling: Any) -> Iterator[tuple[Piece, Piece]]:
    """For each tap: the windows in which it is no padding, and where it is in each."""
    window = pooling.window
    for tap in pooling.taps():
        windows, places = ([slice(None)] * len(pooling.source) for _ in range(2))
        parts = zip(pooling.spatial, tap, window.stride, window.before, strict=True)
        for axis, distance, stride, before in parts:
            shift = distance - before
            first = max(-(shift // stride), 0)
            end = max(min(-((shift - pooling.source[axis]) // stride), pooling.pooled[axis]), first)
            start = first * stride + shift
            windows[axis] = slice(first, end)
            places[axis] = slice(start, start + (end - first) * stride, stride)
        yield tuple(windows), tuple(places)


def _plane_shape(pooling: Any, shape: tuple[int, ...]) -> list[int]:
    return [n if axis in pooling.spatial else 1 for axis, n in enumerate(shape)]


def _pool(frame: Frame) -> None:
    pooling, averages = frame.walk.details.pooling, frame.form.mode == "avg"
    x, y, indices = (each and view(each) for each in frame.operands)
    slices, counts = list(_slices(pooling)), np.zeros(_plane_shape(pooling, y.shape), frame.compute)
    for windows, _ in slices:
        counts[windows] += 1
    plane = _plane_shape(pooling, x.shape)
    flat = None if indices is None else np.arange(math.prod(plane)).reshape(plane)
    for piece in _planes(pooling):
        order = np.argsort([-abs(stride) for stride in x.strides], kind="stable")
        source = rounding.widened(x[piece].transpose(order), frame.compute).transpose(
            order.argsort()
        )
        result = np.full_like(y[piece], 0 if averages else -np.inf, frame.compute)
        if flat is not None:
            indices[piece] = -1
        for windows, places in slices:
            old, values = result[windows], source[places]
            if flat is not None:
                found = indices[piece][windows]
                np.copyto(
                    found, flat[places], where=(values > old) | np.isnan(values) | (found < 0)
                )
            (np.add if averages else np.maximum)(old, values, out=old)
        if averages:
            result /= math.prod(pooling.window.size) if frame.form.count_padding else counts
        rounding.store(y[piece], result)


def _max_pool_backward(frame: Frame) -> None:
    pooling = frame.walk.details.pooling
    dy, dx, indices = map(view, frame.operands)
    lengths = pooling.lengths(dx.shape)
    plane, starts = math.prod(lengths), pooling.starts()
    for piece in _planes(pooling):
        places, target = (
            indices[piece].astype(np.int64),
            np.moveaxis(dx[piece], pooling.channel_axis, 1),
        )
        inside = (places >= 0) & (places < plane)
        for idx, (start, span) in enumerate(zip(starts, pooling.window.spans, strict=True)):
            distance = places // math.prod(lengths[idx + 1 :]) % lengths[idx] - start
            inside &= (distance >= 0) & (distance < span)
        firsts = plane * np.arange(target.size // plane).reshape(
            *target.shape[:2], *[1] * len(lengths)
        )
        places += np.moveaxis(firsts, 1, pooling.channel_axis)
        sums = np.bincount(places[inside], dy[piece][inside].astype(np.float64), target.size)
        rounding.store(target, sums.reshape(target.shape).astype(frame.compute))


FUNCTIONS: dict[str, Callable[[Frame], None]] = {
    "pool": _pool,
    "max_pool_backward": _max_pool_backward,
}
