"""Launches the kernels of <ckreg/conv/combine.hip>."""

import struct
from collections.abc import Callable

from ckreg import dtypes
from ckreg.arch import ARCHS
from ckreg.call import Call
from ckreg.conv.instance import THREADS, Launch, Run, entry_point, epilogue
from ckreg.conv.walk import aligned, blocks_in, divisors, walk
from ckreg.kernel import EntryPoint
from ckreg.ops.conv.signature import BACKWARD_DATA, BACKWARD_WEIGHT, ConvArrays, ConvSignature

_MOST_PART_BYTES = 2**30
_BUSY_THREADS = 2**16  # with fewer, several share the parts of an element


def _entry(arch: str, symbol: str, run: int) -> EntryPoint:
    return entry_point(arch, "combine.hip", symbol, {"RUN": run}, 4 * run * THREADS)


class Largest:
    """Finds amax, if the call asks for it, from what each wave of some blocks left."""

    def __init__(self, arch: str, signature: ConvSignature, threads: int) -> None:
        self._waves = threads // ARCHS[arch].wave_size
        self.entries = [_entry(arch, "find_largest", 4)] * ("amax" in signature.options)

    def workspace(self, call: Call, blocks: int) -> int:
        return call.workspace((blocks * self._waves,), "f32").address if self.entries else 0

    def find(self, call: Call, arrays: ConvArrays, maxima: int, blocks: int) -> None:
        if arrays.amax:
            fields = maxima, arrays.amax.address, blocks * self._waves
            call.launch(self.entries[0], 1, struct.pack("3Q", *fields))


class Parts:
    """A weight gradient's f32 parts, each [filters, taps, pitch], and their sum.

    With merged groups a filter's own channels are one of `merged` runs within the pitch.
    """

    def __init__(self, arch: str, signature: ConvSignature, pitch: int, merged: int = 1) -> None:
        self._signature, self._pitch, self._merged = signature, pitch, merged
        w = signature.w
        self._shape = w.shape[0], signature.geometry.taps, pitch
        self._run = 4 if w.shape[1] % 4 == 0 and w.has_runs(4) else 1
        self.entry = _entry(arch, "sum_parts", self._run)

    def workspace(self, call: Call, count: int) -> int:
        return call.workspace((count, *self._shape), "f32").address

    def adder(self, count: int) -> Callable[[Call, int, int], None]:
        """It takes the address of that many parts, and of their sum."""
        geometry, w = self._signature.geometry, self._signature.w
        runs, steps = w.size // self._run, w.byte_strides
        shares = max(min(_BUSY_THREADS // max(runs, 1), count // 4, THREADS // 8), 1)
        bits, pitch = shares.bit_length() - 1, geometry.taps * self._pitch
        record = walk((*w.shape[2:], w.shape[1]), (*steps[2:], steps[1]))
        record += struct.pack("2q", steps[0], 4 * w.shape[0] * pitch)
        record += divisors(geometry.taps * w.shape[1], geometry.filters, self._merged)
        fields = self._pitch, pitch, w.size, count, bits, dtypes.CODES[w.dtype]
        blocks = blocks_in(runs, THREADS >> bits)
        record = aligned(record + struct.pack("6I", *fields))
        return lambda call, *both: call.launch(
            self.entry, blocks, struct.pack("2Q", *both) + record
        )


def most_parts(signature: ConvSignature, pitch: int) -> int:
    """That the caller and the workspace allow."""
    each = 4 * signature.w.shape[0] * signature.geometry.taps * pitch
    return min(max(_MOST_PART_BYTES // max(each, 1), 1), signature.k_batch or 2**31)


def direct_run(
    op: str, entry: EntryPoint, launches: list[Launch], largest: Largest, parts: Parts, count: int
) -> Run:
    """For a kernel whose argument starts with its source, its filter, its target and an Epilogue.

    A weight gradient has `count` parts in its filter's place.
    """
    blocks, pack = sum(each.blocks for each in launches), struct.Struct("3Q").pack
    add_parts = parts.adder(count) if op == BACKWARD_WEIGHT else None

    def function(call: Call, arrays: ConvArrays) -> None:
        x, w, y = arrays.x.address, arrays.w.address, arrays.y.address
        filters = parts.workspace(call, count) if add_parts else w
        maxima = largest.workspace(call, blocks)
        head = pack(y, filters, x) if op == BACKWARD_DATA else pack(x, filters, y)
        head += epilogue(arrays, maxima)
        for size, record in launches:
            call.launch(entry, size, head + record)
        if add_parts:
            add_parts(call, filters, w)
        largest.find(call, arrays, maxima, blocks)

    return function
