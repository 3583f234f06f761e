"""The experts layer."""

from collections.abc import Iterator
from typing import Any

from ckreg.plugin import Instance


def instances() -> Iterator[Instance[Any]]:
    yield from ()
