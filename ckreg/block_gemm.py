"""The Python half of <ckreg/block_gemm.hpp>: its macros, its rules and its launch."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar, Self

from ckreg import gemm_cost, layouts
from ckreg.arch import ARCHS, Arch
from ckreg.block_tile import ELEMENT_BYTES, BlockTile
from ckreg.devices import Device
from ckreg.instance import Instance, Mismatch, Rule
from ckreg.kernel import GpuKernel, Source
from ckreg.signature import Operand, Signature

_FIXED_NK = "grouped_gemm_fixed_nk"
# The operations whose kernels take the arguments of <ckreg/gemm_args.hpp>.
GEMM_OPS = ("grouped_gemm", _FIXED_NK)

_DTYPES = [(inputs, inputs, output) for inputs in ("f16", "bf16") for output in (inputs, "f32")]
# A group takes 92 bytes of kernel arguments. HIP is held to 4,096 of them, and CUDA to 32,764.
_TABLE_CAPACITY = {"hip": 42, "cuda": 354}


def _needs_alignment(tile: BlockTile, arch: Arch) -> bool:
    return arch.platform == "cuda" and tile.loader != "element"


class BlockGemm(Instance[BlockTile]):
    """A subclass names a source file that ends in CKREG_BLOCK_GEMM."""

    source: ClassVar[Path]
    persistent: ClassVar[bool] = False

    @classmethod
    def expand(
        cls,
        op: str,
        backend: str,
        arch: Arch,
        table: Iterable[BlockTile],
        layouts: Iterable[str] = ("RR*", "RC*", "CR*", "CC*"),
    ) -> Iterator[Self]:
        """An instance for each row of the table that fits the LDS, in each dtype and layout."""
        rows = [row for row in table if row.lds_bytes <= arch.lds_bytes] if op in GEMM_OPS else []
        for layout, dtype, row in itertools.product(layouts, _DTYPES, rows):
            # A group may start on any row, which leaves a column-major A unaligned.
            if not (op == _FIXED_NK and layout[0] == "C" and _needs_alignment(row, arch)):
                yield cls(op, backend, arch.name, dtype, layout, row)

    def defines(self) -> dict[str, int | str]:
        """The operation and the output dtype are run-time switches: they share a binary."""
        tile = self.params
        return {
            "CKREG_ELEMENT": self.dtype[0].upper(),
            "CKREG_ATOM": tile.atom.title(),
            "CKREG_LOADER": f"{tile.loader.title()}Loader",
            "CKREG_BLOCK_M": tile.block_m,
            "CKREG_BLOCK_N": tile.block_n,
            "CKREG_BLOCK_K": tile.block_k,
            "CKREG_WAVES_M": tile.waves[0],
            "CKREG_WAVES_N": tile.waves[1],
            "CKREG_WAVES_K": tile.waves[2],
            "CKREG_STAGES": tile.stages,
            "CKREG_LDS_BYTES": tile.lds_bytes,
            "CKREG_BLOCKS_PER_UNIT": self._blocks_per_unit,
            "CKREG_TABLE_CAPACITY": self._table_capacity,
            "CKREG_A_ALONG_K": int(self.layout[0] != "C"),
            "CKREG_B_ALONG_K": int(self.layout[1] != "R"),
        }

    def kernel(self) -> GpuKernel:
        arch, tile = ARCHS[self.arch], self.params
        return GpuKernel(
            source=Source(self.source, self.defines()),
            symbol="block_gemm",
            threads=tile.waves[0] * tile.waves[1] * tile.waves[2] * arch.wave_size,
            dynamic_lds_bytes=tile.lds_bytes if arch.platform == "cuda" else 0,
            tile_m=tile.block_m,
            tile_n=tile.block_n,
            table_capacity=self._table_capacity,
            blocks_per_unit=self._blocks_per_unit if self.persistent else None,
        )

    def cost(self, signature: Signature, device: Device) -> float:
        return gemm_cost.estimate(self.params, self._blocks_per_unit, signature, device)

    @property
    def _blocks_per_unit(self) -> int:
        return min(self.params.blocks_per_unit, ARCHS[self.arch].lds_bytes // self.params.lds_bytes)

    @property
    def _table_capacity(self) -> int:
        platform = ARCHS[self.arch].platform
        # A launch copies the whole table, used or not. On HIP that is too little to earn a binary.
        if platform == "cuda" and self.op == _FIXED_NK:
            return 2
        return _TABLE_CAPACITY[platform]

    def _inputs(self, signature: Signature) -> Iterator[tuple[str, str, Operand]]:
        return zip("AB", self.layout, (signature.a, signature.b), strict=False)

    def _aligned(self, signature: Signature) -> Mismatch | None:
        if not _needs_alignment(self.params, ARCHS[self.arch]):
            return None
        for name, letter, operand in self._inputs(signature):
            if (found := operand.alignment(letter)) < 16:
                what = f"the pointer and stride of {layouts.NAMES[letter]} {name}"
                return Mismatch(f"{what} aligned to {found} bytes", "16 bytes")
        return None

    def _addressable(self, signature: Signature) -> Mismatch | None:
        tile = self.params
        if tile.loader != "vector":
            return None
        # Offsets within a tile are unsigned and have 32 bits.
        limit = 2**32 // ELEMENT_BYTES // max(tile.block_m, tile.block_n, tile.block_k)
        for name, _, operand in self._inputs(signature):
            if operand.negative_stride:
                return Mismatch(f"a negative stride in {name}", "strides of 0 or more")
            if operand.max_stride > limit:
                found = f"a stride of over {operand.max_stride // 2} elements in {name}"
                return Mismatch(found, f"at most {limit}")
        return None

    rules = (Rule("alignment", _aligned), Rule("addressing", _addressable))
