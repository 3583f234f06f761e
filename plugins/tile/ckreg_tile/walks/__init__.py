"""The memory-bound operations, from three programs: a map, a fold and a window walk."""

from collections.abc import Iterator
from typing import Any

from ckreg.ops.walk_instance import WALK_DTYPES
from ckreg.plugin import Arch, Instance


def instances(op: str, arch: Arch) -> Iterator[Instance[Any]]:
    if op in WALK_DTYPES:
        from ckreg_tile.walks import tables  # which a program of GEMMs need not load

        for dtype in WALK_DTYPES[op]:
            for kind, params in tables.rows(op, dtype):
                yield kind(op, "tile", arch.name, (dtype, dtype, dtype), "", params)
