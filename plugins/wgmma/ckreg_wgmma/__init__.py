"""Hopper instances: warp-specialised, persistent kernels on TMA and wgmma, for sm_90."""

from collections.abc import Iterator
from pathlib import Path

import ckreg
from ckreg.plugin import (
    Arch,
    Device,
    Estimate,
    GemmInstance,
    GpuKernel,
    Mismatch,
    Rule,
    Signature,
    Source,
    products_of,
)
from ckreg_wgmma import cost
from ckreg_wgmma.tile import HopperTile

TABLE = {
    "half": (
        HopperTile(64, 128, 64, stages=8),
        HopperTile(64, 256, 64, stages=4),
        HopperTile(128, 64, 64, stages=8),
        HopperTile(128, 128, 64, stages=6),
        HopperTile(128, 256, 64, stages=4),
        HopperTile(128, 256, 64, stages=4, cluster=(2, 1)),
    ),
    "fp8": (
        HopperTile(64, 128, 128, stages=8),
        HopperTile(128, 128, 128, stages=5),
        HopperTile(128, 256, 128, stages=4),
        HopperTile(128, 256, 128, stages=4, cluster=(2, 1)),
    ),
}
_MATH_THREADS, _THREADS = 256, 384
# Of kernel arguments. A group's record and its three tensor maps take 480 bytes with no terms.
_LIST_TABLE_BYTES, _ONE_ENTRY_BYTES, _GROUP_BYTES = 32280, 856, 480


class HopperGemm(GemmInstance[HopperTile]):
    @property
    def sum_bits(self) -> int | None:
        return 14 if self.product.kind == "fp8" else None

    def kernel(self) -> GpuKernel:
        tile, fp8 = self.params, self.product.kind == "fp8"
        a, b = self.dtype[:2]
        along_k = self.layout[0] == "R", self.layout[1] == "C"
        # These configure the shared epilogue and scheduler, which run on the multiplying threads.
        shared: dict[str, int | str] = {
            "A": a.upper(),
            "B": b.upper(),
            "COMPUTE_A": a.upper(),
            "COMPUTE_B": b.upper(),
            "BLOCK_M": tile.block_m,
            "BLOCK_N": tile.block_n,
            "BLOCK_K": tile.block_k,
            "WAVES_M": 2,
            "WAVES_N": 4,
            "WAVES_K": 1,
            "BARRIER_THREADS": _MATH_THREADS,
            "ATOM": "Mma",
            "LOADER": "ElementLoader",
            "STAGES": 0,
            "BLOCKS_PER_UNIT": 1,
            "A_ALONG_K": int(along_k[0]),
            "B_ALONG_K": int(along_k[1]),
            "BLOCK_SCALES": int(fp8),
            "LDS_BYTES": tile.epilogue_bytes,
            "TABLE_BYTES": self._table_bytes,
        }
        own: dict[str, int | str] = {
            "FORM": f"k{32 if fp8 else 16}.f32.{a}.{b}",
            "TRANSPOSE_A": int(not along_k[0]),
            "TRANSPOSE_B": int(not along_k[1]),
            "CLUSTER_M": tile.cluster[0],
            "CLUSTER_N": tile.cluster[1],
            "STAGES": tile.stages,
            "LDS_BYTES": tile.lds_bytes,
        }
        defines = {f"CKREG_{key}": value for key, value in shared.items()}
        defines |= {f"WGMMA_{key}": value for key, value in own.items()}
        blocks = tile.cluster[0] * tile.cluster[1]
        return GpuKernel(
            source=Source(Path(__file__).with_name("gemm.hip"), defines),
            symbol="block_gemm",
            threads=_THREADS,
            dynamic_lds_bytes=tile.lds_bytes,
            tile_m=tile.block_m * tile.cluster[0],
            tile_n=tile.block_n * tile.cluster[1],
            tile_k=tile.block_k,
            table_bytes=self._table_bytes,
            slot_bytes=4 * tile.block_m * tile.block_n if blocks == 1 else 0,
            blocks_per_unit=1,
            rows=self.row_kernel(),
            cluster=blocks,
            tensor_maps=((self.layout[0], 64), (self.layout[1], 64), ("R", 16)),
        )

    def cost(self, signature: Signature, device: Device) -> Estimate:
        listed = self.op == "grouped_gemm"
        return cost.estimate(
            self.params, _LIST_TABLE_BYTES // _GROUP_BYTES if listed else 2**31, signature, device
        )

    @property
    def _table_bytes(self) -> int:
        return _LIST_TABLE_BYTES if self.op == "grouped_gemm" else _ONE_ENTRY_BYTES

    def _mappable(self, signature: Signature) -> Mismatch | None:
        # A result in f32 goes through the shared epilogue, and needs no map.
        mapped = self.layout[
            : 2 if signature.dtype[2] == "f32" or self.op == "gemm_layernorm" else 3
        ]
        for letter, (name, operand) in zip(mapped, signature.operands.items(), strict=False):
            if (found := operand.alignment(letter)) < 16:
                return Mismatch(
                    f"the pointer and stride of {name} aligned to {found} bytes", "16 bytes"
                )
            if operand.negative_stride or operand.max_stride > 2**36:
                return Mismatch(
                    f"a negative or vast stride in {name}", "strides from 0 to 2**36 elements"
                )
        return None

    rules = (Rule("tensor map", _mappable),)


@ckreg.hookimpl
def ckreg_instances(op: str, arch: Arch) -> Iterator[HopperGemm]:
    for product in products_of(op) if arch.name == "sm_90" else ():
        if "fnuz" in product.a:
            continue
        layouts = ["RCR"] if product.kind == "fp8" else ["RCR", "RRR", "CRR", "CCR"]
        # Offsets that cut rows leave a column-major A unaligned, and those that cut K such a B.
        if op == "grouped_gemm_fixed_nk":
            layouts = layouts[:3]
        for tile in TABLE.get(product.kind, ()):
            for layout in layouts:
                yield HopperGemm(op, "wgmma", arch.name, product.dtype, layout, tile)
