"""Persistent tile-loop instances for every GPU, from one source."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ckreg
from ckreg.plugin import CONV_OPS, Arch, BlockGemm, Instance
from ckreg_tile import attention, experts, tables, walks


class TileGemm(BlockGemm):
    source = Path(__file__).with_name("gemm.hip")
    persistent = True
    streams_k = True

    def defines(self) -> dict[str, int | str]:
        pipeline = "AsyncPipeline" if self.params.loader == "async" else "StagedPipeline"
        return super().defines() | {"TILE_PIPELINE": pipeline}


@ckreg.hookimpl
def ckreg_instances(op: str, arch: Arch) -> Iterator[Instance[Any]]:
    if arch.platform != "cpu":
        yield from TileGemm.expand(op, "tile", arch, tables.TABLES[arch.matrix])
        yield from TileGemm.expand(op, "tile", arch, tables.any_strides(arch), any_strides=True)
        yield from experts.instances(op, arch, TileGemm)
        yield from walks.instances(op, arch)
        yield from attention.instances(op, arch)
        if op in CONV_OPS:
            from ckreg_tile import conv

            yield from conv.instances(op, arch)
