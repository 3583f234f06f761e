"""The host memory that a kernel may touch, checked to the byte."""

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from ckreg.emulator.fault import Violation
from ckreg.emulator.storage import POISON, Array, Storage

# A region with more contiguous runs than this is tested by division, and not listed.
_MAX_LISTED_RUNS = 1 << 16


class Region(NamedTuple):
    """A strided array at its host address. Strides are in bytes, of any sign."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int
    writable: bool

    @classmethod
    def of(cls, array: Array, writable: bool) -> "Region":
        """The caller keeps the array alive."""
        return cls(array.ctypes.data, array.shape, array.strides, array.itemsize, writable)


class _Lattice(NamedTuple):
    """Runs of `run` bytes at `start` plus multiples of the strides."""

    start: int
    run: int
    axes: tuple[tuple[int, int], ...]  # (stride, count), by rising positive stride

    @classmethod
    def of(cls, region: Region) -> "_Lattice":
        pairs = list(zip(region.strides, region.shape, strict=True))
        start = region.address + sum(min(stride, 0) * (count - 1) for stride, count in pairs)
        axes = sorted((abs(stride), count) for stride, count in pairs if count > 1)
        run = region.itemsize
        while axes and axes[0][0] <= run:
            stride, count = axes.pop(0)
            run += stride * (count - 1)
        return cls(start, run, tuple(axes))

    @property
    def extent(self) -> int:
        return self.run + sum(stride * (count - 1) for stride, count in self.axes)

    def run_starts(self) -> Array:
        starts = np.array([self.start])
        for stride, count in self.axes:
            starts = np.add.outer(np.arange(count) * stride, starts).ravel()
        return starts

    def holds(self, addresses: Array) -> Array:
        offsets = addresses - self.start
        if not self.axes:
            return (offsets >= 0) & (offsets < self.run)
        stride, count = self.axes[-1]
        inner = self._replace(axes=self.axes[:-1])
        last = np.minimum(offsets // stride, count - 1)
        held = np.zeros(addresses.shape, bool)
        # There is one candidate slice, unless the slices along this axis interleave.
        for back in range(min(-(-inner.extent // stride), count)):
            held |= (last >= back) & inner.holds(addresses - (last - back) * stride)
        return held


class _Coverage:
    """The union of some lattices."""

    def __init__(self, lattices: Sequence[_Lattice]) -> None:
        self._unlisted = []
        # An empty run below every address gives each search something to find.
        starts = [np.array([np.iinfo(np.int64).min])]
        ends = starts.copy()
        for lattice in lattices:
            if math.prod(count for _, count in lattice.axes) > _MAX_LISTED_RUNS:
                self._unlisted.append(lattice)
            else:
                starts.append(lattice.run_starts())
                ends.append(starts[-1] + lattice.run)
        start, end = (np.sort(np.concatenate(edges), kind="stable") for edges in (starts, ends))
        gaps = start[1:] > end[:-1]
        self._starts = start[1:][gaps]
        self._ends = end[np.append(gaps, True)]

    def first_miss(self, addresses: Array, size: int) -> int | None:
        """The index of the first access that has a byte outside."""
        listed = self._listed(addresses, size)
        if np.count_nonzero(listed) == listed.size:
            return None
        doubtful = np.flatnonzero(~listed)
        each_byte = addresses[doubtful, None] + np.arange(size)
        held = self._listed(each_byte, 1)
        for lattice in self._unlisted:
            held |= lattice.holds(each_byte)
        misses = doubtful[~held.all(axis=1)]
        return int(misses[0]) if misses.size else None

    def _listed(self, addresses: Array, size: int) -> Array:
        ends: Array = self._ends.take(self._starts.searchsorted(addresses, "right"))
        return (addresses < ends) & (addresses + (size - 1) < ends)


class GlobalMemory:
    def __init__(self, regions: Sequence[Region]) -> None:
        regions = [region for region in regions if 0 not in region.shape]
        lattices = [_Lattice.of(region) for region in regions]
        self._readable = _Coverage(lattices)
        self._writable = _Coverage(
            [lattice for lattice, region in zip(lattices, regions, strict=True) if region.writable]
        )
        # One view spans all regions. Its holes need not be mapped, for nothing touches them.
        self._base = min(lattice.start for lattice in lattices) & -64
        span = max(lattice.start + lattice.extent for lattice in lattices) - self._base
        interface = {"data": (self._base, False), "shape": (span,), "typestr": "u1", "version": 3}
        self._host = Storage(np.asarray(SimpleNamespace(__array_interface__=interface)))

    def load(self, addresses: Array, size: int, threads: Array) -> Array:
        if (miss := self._readable.first_miss(addresses, size)) is not None:
            raise self._violation("load", int(addresses[miss]), size, int(threads[miss]))
        return self._host.load(addresses - self._base, size)

    def store(self, addresses: Array, items: Array, threads: Array) -> None:
        if (miss := self._writable.first_miss(addresses, items.itemsize)) is not None:
            raise self._violation("store", int(addresses[miss]), items.itemsize, int(threads[miss]))
        self._host.store(addresses - self._base, items)

    def _violation(self, verb: str, address: int, size: int, thread: int) -> Violation:
        if self._readable.first_miss(np.array([address]), size) is None:
            cause = "is in a read-only region"
        elif address >> 48 == POISON >> 16:
            cause = "is out of bounds, and its address comes from poisoned state"
        else:
            cause = "is out of bounds"
        return Violation(f"a global {verb} of {size} bytes at {address % 2**64:#x} {cause}", thread)
