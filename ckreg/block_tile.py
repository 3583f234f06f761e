"""The parameters of <ckreg/block_gemm.hpp>."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from ckreg.instance import Params

ELEMENT_BYTES = 2
_ATOM_ROWS = {"fma": 8, "mfma16": 16, "mfma32": 32, "wmma": 16, "mma": 16}


@dataclass(frozen=True)
class BlockTile(Params):
    """A block computes block_m by block_n of C, in steps of block_k."""

    block_m: int
    block_n: int
    block_k: int
    _: KW_ONLY
    atom: Literal["fma", "mfma16", "mfma32", "wmma", "mma"]
    waves: tuple[int, int, int]  # along M, N and K
    stages: int  # steps held in LDS
    blocks_per_unit: int  # that must fit in a compute unit's registers and LDS
    loader: Literal["vector", "element", "async"] = "vector"

    @property
    def label(self) -> str:
        block = f"{self.block_m}x{self.block_n}x{self.block_k}"
        waves = "x".join(map(str, self.waves))
        return f"{block}_{self.atom}_w{waves}_{self.loader}{self.stages}"

    @property
    def stage_bytes(self) -> int:
        return (self.block_m + self.block_n) * self.block_k * ELEMENT_BYTES

    @property
    def lds_bytes(self) -> int:
        """Enough for the stages, and for the epilogue to pass one atom a wave along M."""
        rows = self.waves[0] * self.waves[2] * _ATOM_ROWS[self.atom]
        return max(self.stages * self.stage_bytes, rows * (self.block_n + 8) * 4)
