"""The experts layer, on every row of the tables."""

from collections.abc import Iterable

from ckreg.plugin import Arch, BlockTile, Experts
from ckreg_tile.gemm import TileGemm


class TileExperts(Experts[BlockTile]):
    gemm = TileGemm

    @property
    def gate_run(self) -> int:
        return 8 if self.layout[1] == "R" and self.params.loader != "element" else 1

    @property
    def reach(self) -> int:
        return 2**63 if self.params.loader == "element" else 2**32


def instances(op: str, arch: Arch) -> Iterable[TileExperts]:
    return TileExperts.of(TileGemm.every("grouped_gemm_fixed_nk", arch)) if op == "moe" else ()
