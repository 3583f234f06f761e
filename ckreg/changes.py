"""Tells the caches when a plugin is registered, or a pin or ban is set."""

from collections.abc import Callable
from typing import Self

# Part of a cache's key, so that an answer worked out during a change is never used after it.
count = 0
listeners: list[Callable[[], object]] = []


def announce() -> None:
    global count
    count += 1
    for listener in listeners:
        listener()


class Change:
    """Is in force for the whole process until `undo()`, or until the end of its `with` block."""

    def __init__(self, revert: Callable[[], object]) -> None:
        self._reverts = [revert]
        announce()

    def undo(self) -> None:
        while self._reverts:
            self._reverts.pop()()
            announce()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()
