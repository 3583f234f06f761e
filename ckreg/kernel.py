"""What an instance runs. The argument layouts are in <ckreg/gemm_args.hpp>."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Source:
    """Device code. It may include ckreg's headers, and any .hpp file in its own folder."""

    path: Path
    defines: Mapping[str, int | str]


@dataclass(frozen=True)
class GpuKernel:
    """A kernel that takes one `GemmArgs<table_capacity>` and strides over its tiles."""

    source: Source
    symbol: str
    threads: int
    dynamic_lds_bytes: int
    tile_m: int
    tile_n: int
    table_capacity: int  # groups in one launch
    # A persistent kernel gets this many blocks a compute unit; None asks for one block a tile.
    blocks_per_unit: int | None = None
    workspace_bytes: int = 0


@dataclass(frozen=True)
class CpuKernel:
    """A `CpuGemm` function in a shared library."""

    library: Path
    symbol: str
    workspace_bytes: int = 0
