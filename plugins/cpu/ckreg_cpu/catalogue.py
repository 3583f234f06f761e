"""The table of instances. src/instances.cpp exports a function for each row."""

import functools
from dataclasses import dataclass

from ckreg.plugin import Params, products_of
from ckreg_cpu.processor import ISAS


@dataclass(frozen=True)
class CpuParams(Params):
    isa: str
    tile_m: int  # the sums held in registers
    tile_n: int
    block_m: int  # the piece of a product held in scratch
    block_n: int
    block_k: int
    stream_m: int  # groups with at most this many rows, or columns, are streamed and not packed

    @property
    def label(self) -> str:
        return f"{self.isa}_{self.block_m}x{self.block_n}x{self.block_k}_stream{self.stream_m}"


# With more rows than this, packing B once is cheaper than streaming it past each strip of rows.
STREAM_CROSSOVER = 12

# (block_m, block_n, block_k), stream_m. A's block is sized for L2, and a panel of B for L1.
_USUAL = ((192, 1536, 384), STREAM_CROSSOVER)  # any mix of groups, with 512 KiB of L2
_STRATEGIES = (
    ((48, 1536, 256), 48),  # decode: streams as many rows as its scratch holds
    ((96, 384, 128), 0),  # always packs, in blocks that suit 256 KiB of L2
    _USUAL,
    ((384, 1536, 512), STREAM_CROSSOVER),  # large groups, with 1 MiB of L2 or more
)
FULL_TABLE_KINDS = ("half", "f32", "f64")
LAYER_PRODUCTS = [each for each in products_of("gemm") if each.kind in ("half", "f32")]


def sum_bytes(kind: str) -> int:
    """Of one lane: a complex sum takes two."""
    return 8 if kind in ("f64", "c128") else 4


@functools.cache
def table(kind: str) -> tuple[CpuParams, ...]:
    """The rows for one kind of product. Their register tiles are those of src/tile.hpp."""
    strategies = _STRATEGIES if kind in FULL_TABLE_KINDS else (_USUAL,)
    rows = []
    for isa in ISAS.values():
        tile_m, vectors = (8, 3) if isa.registers == 32 else (6, 2)
        tile_n = vectors * isa.vector_bytes // sum_bytes(kind)
        rows += [
            CpuParams(isa.name, tile_m, tile_n, *blocks, stream_m)
            for blocks, stream_m in strategies
        ]
    return tuple(rows)
