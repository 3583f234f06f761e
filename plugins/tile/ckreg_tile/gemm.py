"""The Python half of gemm.hip."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

from ckreg.plugin import Arch, BlockGemm
from ckreg_tile import tables


class TileGemm(BlockGemm):
    source = Path(__file__).with_name("gemm.hip")
    persistent = True
    streams_k = True

    @classmethod
    def every(cls, op: str, arch: Arch) -> Iterator[Self]:
        yield from cls.expand(op, "tile", arch, tables.TABLES[arch.matrix])
        yield from cls.expand(op, "tile", arch, tables.any_strides(arch), any_strides=True)

    def defines(self) -> dict[str, int | str]:
        pipeline = "AsyncPipeline" if self.params.loader == "async" else "StagedPipeline"
        return super().defines() | {"TILE_PIPELINE": pipeline}
