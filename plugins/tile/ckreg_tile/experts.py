"""The experts layer."""

from collections.abc import Iterator
from typing import Any

from ckreg.plugin import Arch, BlockGemm, Instance


def instances(op: str, arch: Arch, gemm: type[BlockGemm]) -> Iterator[Instance[Any]]:
    yield from ()
