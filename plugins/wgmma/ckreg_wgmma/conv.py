"""Convolution as an implicit GEMM on wgmma: the Python half of conv.hip."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ckreg.plugin import BlockTile, conv

# Each warpgroup takes 64 rows at a time, of every column.
_tile = partial(BlockTile, block_k=64, atom="mma", loader="async")
_ANY = (
    _tile(64, 128, waves=(4, 1, 1), stages=3, blocks_per_unit=3),
    _tile(128, 128, waves=(8, 1, 1), stages=3, blocks_per_unit=2),
    _tile(128, 256, waves=(8, 1, 1), stages=4, blocks_per_unit=1),
)
_FEW_COLUMNS = (
    _tile(128, 32, waves=(4, 1, 1), stages=2, blocks_per_unit=5),
    _tile(128, 64, waves=(4, 1, 1), stages=3, blocks_per_unit=3),
)
# A weight gradient's columns come in as many runs as the filter has taps, which is often 3 or 9.
_THIRDS = (
    _tile(64, 192, waves=(4, 1, 1), stages=3, blocks_per_unit=2),
    _tile(128, 192, waves=(8, 1, 1), stages=5, blocks_per_unit=1),
)


class HopperConv(conv.ImplicitConv):
    source = Path(__file__).with_name("conv.hip")
    rates = conv.Rates(matrix=1.6, lds_read_cost=0)

    def defines(self, signature: conv.ConvSignature) -> dict[str, int | str]:
        layout, dtype = self.gemm.layout, self.dtype[0]
        return super().defines(signature) | {
            "WGMMA_FORM": f"k16.f32.{dtype}.{dtype}",
            "WGMMA_TRANSPOSE_FIRST": int(layout[0] == "C"),
            "WGMMA_TRANSPOSE_SECOND": int(layout[1] == "R"),
        }


def instances(op: str) -> Iterator[HopperConv]:
    for dtype in ("f16", "bf16"):
        for tile in _ANY + (_THIRDS if op == "grouped_conv_backward_weight" else _FEW_COLUMNS):
            yield HopperConv(op, "wgmma", "sm_90", (dtype, dtype, dtype), "", tile)
