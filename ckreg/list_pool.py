"""Hands out copies of a long list without copying it each time."""

import sys
from collections import deque
from typing import Generic, TypeVar

Item = TypeVar("Item")


class ListPool(Generic[Item]):
    """A copy that its last owner has dropped unchanged is given out again.

    Making and freeing a copy touches every item's reference count, at 4 ns each once they outgrow
    the cache. Comparing two lists of the same objects reads only the lists, in a sixth of the time.
    """

    def __init__(self, items: list[Item]) -> None:
        self._items = items
        # Two, since a loop still holds its last result while it asks for the next.
        self._lent: deque[list[Item]] = deque([[], []], maxlen=2)

    def copy(self) -> list[Item]:
        unshared: list[Item] = []
        try:
            result = self._lent.popleft()
            is_free = sys.getrefcount(result) == sys.getrefcount(unshared) and result == self._items
        except (IndexError, ValueError):  # other threads have both, or it now holds arrays
            is_free = False
        if not is_free:
            result = self._items.copy()
        self._lent.append(result)
        return result
