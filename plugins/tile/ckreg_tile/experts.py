"""The experts layer, on every row of the tables."""

from collections.abc import Iterable

from ckreg.plugin import Arch, BlockGemm, BlockTile, Experts
from ckreg_tile import tables


class TileExperts(Experts[BlockTile]):
    @property
    def gate_run(self) -> int:
        return 8 if self.layout[1] == "R" and self.params.loader != "element" else 1

    @property
    def reach(self) -> int:
        return 2**63 if self.params.loader == "element" else 2**32


def instances(op: str, arch: Arch, gemm: type[BlockGemm]) -> Iterable[TileExperts]:
    if op == "moe":
        TileExperts.gemm, op = gemm, "grouped_gemm_fixed_nk"
        yield from TileExperts.of(gemm.expand(op, "tile", arch, tables.TABLES[arch.matrix]))
        yield from TileExperts.of(
            gemm.expand(op, "tile", arch, tables.any_strides(arch), any_strides=True)
        )
