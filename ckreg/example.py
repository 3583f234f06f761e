"""A call that poses a problem, for `profile` and `tune` to make arrays from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Random:
    """An array that is yet to be filled, so that a problem too large can be refused first."""

    shape: tuple[int, ...]
    dtype: str
    strides: tuple[int, ...] | None = None  # elements; row-major if absent
    low: float = -1
    high: float = 1  # is not reached


@dataclass(frozen=True)
class Example:
    """`function(*inputs, out=, instance=, **options)`, held to the operation's reference.

    An input or option that is a Random or a NumPy array, or a list of them, is put on the device.
    """

    function: Callable[..., Any]
    inputs: Sequence[object]
    options: Mapping[str, object] = field(default_factory=dict)
    # Takes what the reference takes, and gives the error allowed before rounding. Without it that
    # is a few roundings of the result, too few for a sum.
    bound: Callable[..., Any] | None = None
    flops: float = 0
    bytes_moved: float | None = None  # if it is not each input and each output once
    # What to pass as `out`; its values are not used. Else the function's own result shapes it.
    out: object = None
    # Which inputs have the outputs' first axis, if each of its entries is computed on its own. A
    # large problem is then checked on a few. Its reference and bound get those of these inputs,
    # and any other input of millions of elements as a stand-in with `shape`, `len` and `[index]`.
    by_row: tuple[int, ...] = ()
