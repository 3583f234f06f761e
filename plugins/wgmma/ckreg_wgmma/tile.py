"""The parameters of gemm.hip."""

from dataclasses import KW_ONLY, dataclass

from ckreg.plugin import Params

LINE_BYTES = 128  # one step of K, which is the width of the swizzle
_LDS_BYTES = 227 * 1024
_BOOKKEEPING_BYTES = 3072  # barriers, and the work and scales that travel with each stage


@dataclass(frozen=True)
class HopperTile(Params):
    """A block computes block_m by block_n of C. Those of a cluster share their loads."""

    block_m: int
    block_n: int
    block_k: int
    _: KW_ONLY
    stages: int
    cluster: tuple[int, int] = (1, 1)  # blocks along M and N
    copies: bool = False  # an unaligned A or B is first copied to a workspace
    presorts: bool = False  # in an experts layer, the rows are first copied into order

    @property
    def label(self) -> str:
        cluster = "x".join(map(str, self.cluster))
        block = f"{self.block_m}x{self.block_n}x{self.block_k}"
        variant = "_copy" * self.copies + "_presort" * self.presorts
        return f"{block}_c{cluster}_tma{self.stages}{variant}"

    @property
    def is_swapped(self) -> bool:
        """It is multiplied as its transpose, so that B fills the instruction's 64 rows."""
        return self.block_m < 64

    @property
    def stage_bytes(self) -> int:
        return (self.block_m + self.block_n) * LINE_BYTES

    @property
    def epilogue_bytes(self) -> int:
        """What the stages leave, in whole 8 KiB, up to the tile in f32."""
        spare = _LDS_BYTES - _BOOKKEEPING_BYTES - self.stages * self.stage_bytes
        return min(spare // 2**13 * 2**13, 4 * self.block_m * self.block_n)

    @property
    def lds_bytes(self) -> int:
        return self.stages * self.stage_bytes + self.epilogue_bytes + _BOOKKEEPING_BYTES
