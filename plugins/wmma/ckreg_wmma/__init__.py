"""WMMA instances for RDNA 3 and 4: gfx1100 to gfx1103, gfx1150, gfx1151, gfx1200 and gfx1201."""

from collections.abc import Iterable
from pathlib import Path

import ckreg
from ckreg.plugin import Arch, BlockGemm, BlockTile

# A wave has 256 registers, so its share stays within 64 by 32: 64 of them for sums.
TABLE = (
    BlockTile(16, 64, 64, atom="wmma", waves=(1, 4, 1), stages=2, blocks_per_unit=3),
    BlockTile(32, 128, 64, atom="wmma", waves=(1, 8, 1), stages=1, blocks_per_unit=2),
    BlockTile(64, 64, 32, atom="wmma", waves=(2, 2, 1), stages=2, blocks_per_unit=3),
    BlockTile(128, 128, 32, atom="wmma", waves=(2, 4, 1), stages=2, blocks_per_unit=1),
    BlockTile(256, 128, 32, atom="wmma", waves=(4, 4, 1), stages=2, blocks_per_unit=1),
)


class WmmaGemm(BlockGemm):
    source = Path(__file__).with_name("gemm.hip")


@ckreg.hookimpl
def ckreg_instances(op: str, arch: Arch) -> Iterable[WmmaGemm]:
    return WmmaGemm.expand(op, "wmma", arch, TABLE if arch.matrix == "wmma" else ())
