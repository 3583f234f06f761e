"""dropout and dropout_backward. The mask depends only on p, the seed, the offset and the shape."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ckreg.call import Call, Tensor
from ckreg.errors import ArgumentError
from ckreg.example import Example, Random
from ckreg.instance import Instance
from ckreg.ops import _options, philox
from ckreg.ops._reference import Values, wide
from ckreg.ops._rehearsal import Lengths, WalkProblem, operation
from ckreg.ops._walk_call import FLOATS, Layout, begin, output_like, run
from ckreg.ops.walk import Column, Plan

LEVELS = 2**16


class Dropout(WalkProblem):
    op = "dropout"

    shape: Lengths
    p: float = 0.1
    mask: bool = False

    def example(self) -> Example:
        inputs = Random(self.shape, self.dtype[0]), self.p
        return Example(dropout, inputs, {"seed": 2**63 + 5, "offset": 2**40 + 7, "mask": self.mask})


class DropoutBackward(WalkProblem):
    op = "dropout_backward"

    shape: Lengths
    p: float = 0.1

    def example(self) -> Example:
        return Example(dropout_backward, (Random(self.shape, self.dtype[0]), self.p), {"seed": 5})


def reference(x: Values, p: float, *, seed: Any, offset: Any = 0, mask: bool = False) -> Any:
    key, high = (int(np.asarray(each).item()) % 2**64 for each in (seed, offset))
    kept = philox.draws(0, x.size, high, key).reshape(x.shape) >= round(p * LEVELS)
    with np.errstate(all="ignore"):
        y = wide(x) * (kept / (1 - p) if p < 1 else 0)
    return (y, kept.astype(np.uint8)) if mask else y


def dropout(
    x: Any,
    p: float,
    *,
    seed: Any,
    offset: Any = 0,
    mask: bool = False,
    out: Any = None,
    instance: Instance[Any] | str | None = None,
) -> Any:
    """Zeroes each element with probability p, and divides the others by 1 - p.

    Each `seed` and `offset` gives another mask. They are integers of 64 bits or, so that a graph
    can change them, i64 arrays of one element. With `mask` it also returns a u8 that is 1 if kept.
    """
    masks = _options.switch("mask", mask)
    return _drop("dropout", "x", x, p, seed, offset, masks, out, instance)


def dropout_backward(
    dy: Any,
    p: float,
    *,
    seed: Any,
    offset: Any = 0,
    out: Any = None,
    instance: Instance[Any] | str | None = None,
) -> Any:
    """The gradient of `dropout` with the same p, seed and offset. No mask needs to be kept."""
    return _drop("dropout_backward", "dy", dy, p, seed, offset, False, out, instance)


def _drop(
    op: str, name: str, x: Any, p: Any, seed: Any, offset: Any, masks: bool, out: Any, instance: Any
) -> Any:
    call = begin(x)
    source, p = call.input(name, x), _options.number("p", p, 0, 1)
    key, high = read_word(call, "seed", seed), read_word(call, "offset", offset)
    given = _options.outputs(out, 1 + masks)
    y = output_like(call, "out", given[0], source, source.shape, source.dtype, name)
    kept = output_like(call, "out[1]", given[1], source, source.shape, "u8") if masks else None
    operands = source, y, kept, key, high, round(p * LEVELS), 1 / (1 - p) if p < 1 else 0.0
    run(call, op, _describe, name, operands, instance)
    return (y.array, kept.array) if kept else y.array


def read_word(call: Call, name: str, value: Any) -> Tensor | int:
    if type(value) is not int and hasattr(value, "shape") and not isinstance(value, np.generic):
        return call.input(name, value)
    if not -(2**63) <= (word := _options.integer(name, value)) < 2**64:
        raise ArgumentError(f"{name} is {value}, which has more than 64 bits.")
    return word % 2**64


def _describe(name: str, x: Layout, y: Layout, kept: Layout, *others: Layout) -> Plan:
    columns = [
        x.column(name, "input", FLOATS),
        y.column("out", "output", FLOATS),
        kept.column("mask", "output", ["u8"]),
    ]
    for each, layout in zip(("seed", "offset", "threshold", "scale"), others, strict=True):
        if math.prod(layout.shape) != 1:
            raise ArgumentError(f"{each} has shape {layout.shape}, but must have one element.")
        columns.append(layout.column(each, "side", ["i64"], (), binds=False))
    places = tuple(math.prod(x.shape[axis + 1 :]) for axis in range(len(x.shape)))
    columns.append(Column("place", "counter", strides=places, binds=False))
    problem: Callable[..., WalkProblem] = DropoutBackward
    if name == "x":
        problem = partial(Dropout, mask=not kept.role)
    return Plan(partial(problem, dtype=x.dtype, shape=x.shape), x.shape, columns)


OPERATIONS = [operation(Dropout, reference), operation(DropoutBackward, reference)]
