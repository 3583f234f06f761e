"""Persistent tile-loop instances for every GPU, from one source."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import ckreg
from ckreg.plugin import Arch, BlockGemm, BlockTile

_async = partial(BlockTile, atom="mma", loader="async")
_unaligned = partial(BlockTile, atom="mma", loader="element", stages=2)

# By the kind of matrix instruction.
TABLES = {
    "mfma": (
        BlockTile(16, 32, 128, atom="mfma16", waves=(1, 2, 2), stages=1, blocks_per_unit=4),
        BlockTile(64, 128, 32, atom="mfma32", waves=(2, 2, 1), stages=2, blocks_per_unit=2),
        BlockTile(128, 128, 32, atom="mfma32", waves=(2, 2, 1), stages=1, blocks_per_unit=2),
    ),
    "wmma": (
        BlockTile(16, 32, 128, atom="wmma", waves=(1, 2, 2), stages=1, blocks_per_unit=3),
        BlockTile(64, 128, 32, atom="wmma", waves=(2, 4, 1), stages=2, blocks_per_unit=2),
        BlockTile(128, 128, 32, atom="wmma", waves=(2, 4, 1), stages=1, blocks_per_unit=1),
    ),
    None: (
        BlockTile(8, 64, 64, atom="fma", waves=(1, 4, 1), stages=2, blocks_per_unit=3),
        BlockTile(32, 64, 32, atom="fma", waves=(2, 2, 1), stages=2, blocks_per_unit=3),
        BlockTile(128, 64, 16, atom="fma", waves=(4, 2, 1), stages=2, blocks_per_unit=1),
    ),
    "mma": (
        _async(16, 32, 256, waves=(1, 1, 4), stages=4, blocks_per_unit=2),
        _async(16, 64, 128, waves=(1, 2, 2), stages=4, blocks_per_unit=2),
        _async(32, 32, 256, waves=(1, 1, 8), stages=5, blocks_per_unit=1),
        _async(32, 64, 128, waves=(1, 2, 2), stages=4, blocks_per_unit=2),
        _async(64, 64, 64, waves=(2, 2, 1), stages=3, blocks_per_unit=4),
        _async(64, 128, 64, waves=(1, 4, 1), stages=4, blocks_per_unit=2),
        _async(128, 128, 64, waves=(2, 2, 1), stages=3, blocks_per_unit=2),
        _async(128, 256, 64, waves=(2, 4, 1), stages=4, blocks_per_unit=1),
        BlockTile(64, 64, 64, atom="mma", waves=(2, 2, 1), stages=2, blocks_per_unit=3),
        _unaligned(16, 64, 64, waves=(1, 4, 1), blocks_per_unit=4),
        _unaligned(64, 64, 32, waves=(2, 2, 1), blocks_per_unit=4),
        _unaligned(128, 128, 32, waves=(2, 4, 1), blocks_per_unit=1),
    ),
}
# Takes whatever the others refuse.
ANY_STRIDES = BlockTile(
    32, 64, 16, atom="fma", waves=(2, 2, 1), stages=2, blocks_per_unit=3, loader="element"
)


class TileGemm(BlockGemm):
    source = Path(__file__).with_name("gemm.hip")
    persistent = True

    def defines(self) -> dict[str, int | str]:
        pipeline = "AsyncPipeline" if self.params.loader == "async" else "StagedPipeline"
        return super().defines() | {"TILE_PIPELINE": pipeline}


@ckreg.hookimpl
def ckreg_instances(op: str, arch: Arch) -> Iterator[TileGemm]:
    if arch.platform != "cpu":
        yield from TileGemm.expand(op, "tile", arch, TABLES[arch.matrix])
        yield from TileGemm.expand(op, "tile", arch, [ANY_STRIDES], ["***"])
