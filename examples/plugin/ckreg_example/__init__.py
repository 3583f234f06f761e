"""An example ckreg plugin: a grouped GEMM instance, and a new operation."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ckreg
from ckreg.plugin import Arch, BlockGemm, BlockTile, Instance, Operation
from ckreg_example.gated import OPERATION, RowByRow, Threads, reglu

__all__ = ["reglu"]
CKREG_INTERFACE = 1


class ExampleGemm(BlockGemm):
    source = Path(__file__).with_name("gemm.hip")


@ckreg.hookimpl
def ckreg_operations() -> list[Operation]:
    return [OPERATION]


@ckreg.hookimpl
def ckreg_instances(op: str, arch: Arch) -> Iterator[Instance[Any]]:
    if op == "grouped_gemm" and arch.matrix:
        atom = "mfma16" if arch.matrix == "mfma" else arch.matrix
        tile = BlockTile(32, 64, 64, atom=atom, waves=(1, 4, 1), stages=2, blocks_per_unit=2)
        for dtype in "f16", "bf16":
            yield ExampleGemm(op, "example", arch.name, (dtype, dtype, dtype), "RC*", tile)
    if op == "reglu" and arch.platform != "cpu":
        for dtype in "f16", "bf16", "f32":
            yield RowByRow(op, "example", arch.name, (dtype, dtype, dtype), "", Threads(128))
