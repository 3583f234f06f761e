"""Forward convolution and the data gradient, both as passes that gather from a source."""

import itertools
import math
from typing import NamedTuple

from ckreg.ops.conv.geometry import Axis, Geometry

_MOST_LISTED = 8  # phases, if some have no taps


class Sweep(NamedTuple):
    """One axis of a pass. For each i under `targets` and j under `taps`:

    target[first + i step] += source[origin + i stride + j dilation] * w[first_tap + j tap_step]
    """

    targets: int
    first: int = 0
    step: int = 1
    taps: int = 0
    origin: int = 0
    stride: int = 1
    dilation: int = 1  # may be negative
    first_tap: int = 0
    tap_step: int = 1


Pass = tuple[Sweep, ...]


def forward(geometry: Geometry) -> Pass:
    return tuple(
        Sweep(axis.outputs, 0, 1, axis.taps, -axis.before, axis.stride, axis.dilation)
        for axis in geometry.axes
    )


def backward(geometry: Geometry) -> list[list[Pass]]:
    """Rounds of passes, the deepest first. Those of a round write different elements.

    Positions that leave the same remainder by the stride meet the same taps, so no product is
    wasted on the zeros between strides. If many meet none, a first round clears everything.
    """
    met = [_phases(axis) for axis in geometry.axes]
    counts = [min(axis.stride, axis.size) for axis in geometry.axes]
    rounds: list[list[Pass]] = []
    if math.prod(counts) <= _MOST_LISTED:
        for axis, count, sweeps in zip(geometry.axes, counts, met, strict=True):
            rest = sorted(set(range(count)) - {sweep.first for sweep in sweeps})
            sweeps += [Sweep(_targets(axis, first), first, axis.stride) for first in rest]
    elif counts != list(map(len, met)):
        rounds.append([tuple(Sweep(axis.size) for axis in geometry.axes)])
    return [*rounds, sorted(itertools.product(*met), key=taps_of, reverse=True)]


def taps_of(sweeps: Pass) -> int:
    return math.prod(sweep.taps for sweep in sweeps)


def _phases(axis: Axis) -> list[Sweep]:
    common = math.gcd(axis.stride, axis.dilation)
    period, back, found = axis.stride // common, -(axis.dilation // common), []
    for tap in range(min(period, axis.taps)):
        ahead, first = divmod(tap * axis.dilation - axis.before, axis.stride)
        if targets := _targets(axis, first):
            taps = len(range(tap, axis.taps, period))
            found.append(Sweep(targets, first, axis.stride, taps, -ahead, 1, back, tap, period))
    return found


def _targets(axis: Axis, first: int) -> int:
    return len(range(first, axis.size, axis.stride))
