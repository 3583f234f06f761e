"""The table of instances. src/instances.cpp exports a function for each row."""

from dataclasses import dataclass

from ckreg.plugin import Params
from ckreg_cpu.processor import ISAS

DTYPES = (
    ("f16", "f16", "f16"),
    ("f16", "f16", "f32"),
    ("bf16", "bf16", "bf16"),
    ("bf16", "bf16", "f32"),
    ("f32", "f32", "f32"),
    ("f64", "f64", "f64"),
)


@dataclass(frozen=True)
class CpuParams(Params):
    isa: str
    tile_m: int  # the sums held in registers
    tile_n: int
    block_m: int  # the piece of a product held in scratch
    block_n: int
    block_k: int
    stream_m: int  # groups with at most this many rows, or columns, are streamed and not packed

    @property
    def label(self) -> str:
        return f"{self.isa}_{self.block_m}x{self.block_n}x{self.block_k}_stream{self.stream_m}"


_STRATEGIES = (
    dict(block_m=48, block_n=768, block_k=256, stream_m=48),
    dict(block_m=192, block_n=768, block_k=256, stream_m=8),
    dict(block_m=96, block_n=384, block_k=128, stream_m=0),
    dict(block_m=384, block_n=1536, block_k=384, stream_m=0),
)


def table(dtype: str) -> list[CpuParams]:
    """The rows for one input dtype. Their register tiles are those of src/tile.hpp."""
    rows = []
    for isa in ISAS.values():
        tile_m, vectors = (8, 3) if isa.registers == 32 else (6, 2)
        tile_n = vectors * isa.vector_bytes // (8 if dtype == "f64" else 4)
        rows += [CpuParams(isa.name, tile_m, tile_n, **strategy) for strategy in _STRATEGIES]
    return rows
