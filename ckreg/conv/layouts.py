"""Packs the Layouts of <ckreg/conv/operand.hpp>, which say where a GEMM's A and B lie."""

import struct
from typing import NamedTuple

from ckreg.conv.arrangement import Input
from ckreg.conv.walk import form, walk
from ckreg.ops.conv.passes import Pass

_LINE = 1, 1, 1, 1
_NO_FORM = form(_LINE, (0, 0, 0, 0))


class Fields(NamedTuple):
    """The bit fields of a position's coordinates. An axis that stays inside needs none."""

    ones: list[int]  # each axis's lowest bit, or 0
    guards: int
    bits: int


def fields_of(sweeps: Pass, sizes: tuple[int, ...]) -> Fields:
    ones, guards, bits = [], 0, 0
    for sweep, size in zip(sweeps, sizes, strict=True):
        reach = max(sweep.taps - 1, 0) * sweep.dilation
        low = sweep.origin + min(reach, 0)
        end = sweep.origin + (sweep.targets - 1) * sweep.stride + max(reach, 0) + 1
        leaves = low < 0 or end > size
        ones.append(leaves << bits)
        if leaves:
            bits += max(end, size - low, size).bit_length() + 1
            guards |= 1 << bits - 1
    return Fields(ones, guards, bits)


def image(operand: Input, sweeps: Pass, depth: int) -> bytes:
    """Lines are positions of the filter, and chunks run over its taps and `depth` channels."""
    shape, steps = operand.stored.shape, _chunk_strides(operand)
    ones, guards, _ = fields_of(sweeps, shape[2:])

    def along(name: str, units: list[int]) -> list[int]:
        return [getattr(sweep, name) * unit for sweep, unit in zip(sweeps, units, strict=True)]

    positions = shape[0], *(sweep.targets for sweep in sweeps)
    taps = *(sweep.taps for sweep in sweeps), depth * operand.stored.item_bytes // 16
    sizes = sum(size * one for size, one in zip(shape[2:], ones, strict=True))
    parts = (
        walk(positions, (steps[0], *along("stride", steps[2:])), sum(along("origin", steps[2:]))),
        walk(taps, (*along("dilation", steps[2:]), 1)),
        form(positions, (0, *along("stride", ones)), guards + sum(along("origin", ones))),
        form(taps, (*along("dilation", ones), 0)),
    )
    return b"".join(parts) + _tail(operand, sizes, guards)


def matrix(operand: Input, line_stride: int) -> bytes:
    step = line_stride * operand.stored.item_bytes // 16
    return _lines_only(operand, walk(_LINE, (0, 0, 0, step)))


def transposed_filter(operand: Input, sweeps: Pass, depth: int) -> bytes:
    """Lines run over a pass's taps and `depth` filters, and chunks over the channels."""
    filters, _, *steps = _chunk_strides(operand)
    pairs = list(zip(sweeps, steps, strict=True))
    lengths = *(sweep.taps for sweep in sweeps), depth
    first = sum(sweep.first_tap * step for sweep, step in pairs)
    return _lines_only(
        operand, walk(lengths, (*(s.tap_step * x for s, x in pairs), filters), first)
    )


def chunks_spanned(operand: Input) -> int:
    pairs = zip(operand.stored.shape, operand.stored.byte_strides, strict=True)
    return sum((length - 1) * stride for length, stride in pairs) // 16


def _chunk_strides(operand: Input) -> list[int]:
    return [stride // 16 for stride in operand.stored.byte_strides]


def _lines_only(operand: Input, lines: bytes) -> bytes:
    return lines + bytes(len(lines)) + 2 * _NO_FORM + _tail(operand, 0, 0)


def _tail(operand: Input, sizes: int, guards: int) -> bytes:
    return struct.pack("2Qq", sizes, guards, operand.group_stride * operand.stored.item_bytes)
