"""Convolution on every GPU: implicit GEMMs, and instances for special filters."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from ckreg.plugin import Arch, BlockTile, Instance, Table, conv
from ckreg_tile import tables

# For 32 channels or fewer, and for groups merged to that width.
_NARROW = BlockTile(
    32, 128, 64, atom="mma", waves=(1, 4, 1), stages=3, blocks_per_unit=3, loader="async"
)
_STRIPS = (4, 8), (1, 1)  # channels a thread and threads across: for channels last, and for any


def _table(arch: Arch) -> Table:
    """The GEMM's rows, and a narrow one for each kind of product that has none."""
    table = {}
    for kind, plain in tables.any_strides(arch).items():
        rows = list(tables.TABLES[arch.matrix].get(kind, ()))
        rows = [row for row in rows if row.loader == "async"] or rows
        if kind == "half":
            rows += [_NARROW] * (arch.matrix == "mma")
        elif not any(32 <= row.block_m <= 64 for row in rows):
            rows += [dataclasses.replace(row, loader="vector") for row in plain]
        table[kind] = rows
    return table


def instances(op: str, arch: Arch) -> Iterator[Instance[Any]]:
    yield from conv.ImplicitConv.expand(op, "tile", arch, _table(arch))
    for dtype in ("f16", "bf16", "f32"):
        record = op, "tile", arch.name, (dtype, dtype, dtype), ""
        yield conv.PointwiseConv(*record, conv.Pointwise())
        for channels, lanes in _STRIPS:
            resident = 2 if op == "grouped_conv_backward_weight" else 3
            yield conv.DepthwiseConv(*record, conv.Strips(channels, lanes, 8, resident))
        if op == "grouped_conv_forward":
            yield conv.WinogradConv(*record, conv.Winograd())
