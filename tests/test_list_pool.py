"""A reused list must behave as a new one would."""

import numpy as np
import pytest

from ckreg.list_pool import ListPool


def test_a_list_that_is_still_held_is_never_given_again():
    pool = ListPool([1, 2])
    held = [pool.copy() for _ in range(6)]
    assert len(set(map(id, held))) == 6


@pytest.mark.parametrize(
    "change", [list.clear, list.reverse, lambda items: items.__setitem__(0, np.ones(2))]
)
def test_a_change_never_reaches_the_next_caller(change):
    pool = ListPool([1, 2])
    for _ in range(6):
        items = pool.copy()
        assert items == [1, 2]
        change(items)


def test_a_dropped_list_is_reused():
    class Counted(list):
        copies = 0

        def copy(self):
            self.copies += 1
            return list(self)

    pool = ListPool(items := Counted([1, 2]))
    for _ in range(6):
        kept = pool.copy()
    assert (kept, items.copies) == ([1, 2], 2)
