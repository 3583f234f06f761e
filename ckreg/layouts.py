"""Layouts: a letter each for A, B and C. R is row-major and C is column-major."""

import re

from ckreg.errors import ArgumentError

ANY = "*"  # in an instance's layout: any strides
NAMES = {"R": "row-major", "C": "column-major"}


def parse(layout: object) -> str:
    letters = str(layout).strip().upper()
    if not re.fullmatch("[RC]{3}", letters):
        raise ArgumentError(
            f"layout is R (row-major) or C (column-major) for each of A, B and C, "
            f"as in 'RCR', not {layout!r}."
        )
    return letters


def covers(offered: str, wanted: str) -> bool:
    """An operation with no layouts has an empty one, which fits any."""
    return all(letter in (ANY, other) for letter, other in zip(offered, wanted, strict=False))
