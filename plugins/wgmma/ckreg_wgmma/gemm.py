"""The Python half of gemm.hip: its macros, its rules and its launch."""

from pathlib import Path

from ckreg.plugin import (
    BlockTile,
    Device,
    EntryPoint,
    Estimate,
    GemmInstance,
    GpuKernel,
    Mismatch,
    Rule,
    Signature,
    Source,
    config_defines,
)
from ckreg_wgmma import cost
from ckreg_wgmma.tile import HopperTile

_MATH_THREADS, _THREADS, _COPY_THREADS = 256, 384, 256
# Of kernel arguments. A group's record and its three tensor maps take 480 bytes with no terms.
_LIST_TABLE_BYTES, _ONE_ENTRY_BYTES, _GROUP_BYTES = 32280, 856, 480
_MOST_COPIED_BYTES = 2**30
_COPY = EntryPoint(
    Source(Path(__file__).with_name("copy.hip"), {"WGMMA_THREADS": _COPY_THREADS}),
    "copy_lines",
    _COPY_THREADS,
    0,
    overlaps=True,
)


class HopperGemm(GemmInstance[HopperTile]):
    @property
    def sum_bits(self) -> int | None:
        return 14 if self.product.kind == "fp8" else None

    def defines(self) -> dict[str, int | str]:
        tile, (a, b, _) = self.params, self.dtype
        # The shared epilogue and scheduler run on the multiplying threads, as for this tile.
        shared = BlockTile(
            tile.block_m,
            tile.block_n,
            tile.block_k,
            atom="mma",
            waves=(1, 8, 1) if tile.is_swapped else (2, 4, 1),
            stages=0,
            blocks_per_unit=1,
            loader="element",
        )
        transposed = [self.layout[0] == "C", self.layout[1] == "R"]
        first, second = reversed(transposed) if tile.is_swapped else transposed
        return config_defines(self, shared, self._table_bytes) | {
            "CKREG_LDS_BYTES": tile.epilogue_bytes,
            "CKREG_BARRIER_THREADS": _MATH_THREADS,
            "WGMMA_FORM": f"k{tile.block_k // 4}.f32.{a}.{b}",
            "WGMMA_TRANSPOSE_FIRST": int(first),
            "WGMMA_TRANSPOSE_SECOND": int(second),
            "WGMMA_CLUSTER_M": tile.cluster[0],
            "WGMMA_CLUSTER_N": tile.cluster[1],
            "WGMMA_PRESORTS": int(tile.presorts),
            "WGMMA_STAGES": tile.stages,
            "WGMMA_LDS_BYTES": tile.lds_bytes,
        }

    def kernel(self) -> GpuKernel:
        tile = self.params
        blocks = tile.cluster[0] * tile.cluster[1]
        return GpuKernel(
            source=Source(Path(__file__).with_name("gemm.hip"), self.defines()),
            symbol="block_gemm",
            threads=_THREADS,
            dynamic_lds_bytes=tile.lds_bytes,
            overlaps=True,
            tile_m=tile.block_m * tile.cluster[0],
            tile_n=tile.block_n * tile.cluster[1],
            tile_k=tile.block_k,
            table_bytes=self._table_bytes,
            slot_bytes=4 * tile.block_m * tile.block_n if blocks == 1 else 0,
            blocks_per_unit=1,
            rows=self.row_kernel(),
            cluster=blocks,
            tensor_maps=((self.layout[0], min(tile.block_m, 64)), (self.layout[1], 64), ("R", 16)),
            copy=_COPY if tile.copies else None,
        )

    def cost(self, signature: Signature, device: Device) -> Estimate:
        listed = self.op == "grouped_gemm"
        groups = _LIST_TABLE_BYTES // _GROUP_BYTES if listed else 2**31
        return cost.estimate(self.params, self.layout, groups, signature, device)

    @property
    def _table_bytes(self) -> int:
        return _LIST_TABLE_BYTES if self.op == "grouped_gemm" else _ONE_ENTRY_BYTES

    def _mappable(self, signature: Signature) -> Mismatch | None:
        for letter, (name, operand) in zip(self.layout, signature.operands.items(), strict=True):
            if name != "C" and not self.params.copies and (found := operand.alignment(letter)) < 16:
                what = f"the pointer and stride of {name}"
                return Mismatch(f"{what} aligned to {found} bytes", "16 bytes")
            if operand.negative_stride or operand.max_stride > 2**36:
                needed = "strides from 0 to 2**36 elements"
                return Mismatch(f"a negative or vast stride in {name}", needed)
        return None

    def _copy_fits(self, signature: Signature) -> Mismatch | None:
        copied = cost.copied_bytes(self.layout, signature) if self.params.copies else 0
        if copied > _MOST_COPIED_BYTES:
            return Mismatch(f"about {copied / 2**30:.1f} GiB to copy", "at most 1")
        return None

    rules = (Rule("tensor map", _mappable), Rule("copy", _copy_fits))
