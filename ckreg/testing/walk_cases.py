"""What `ckreg check` runs on the instances of the memory-bound operations.

A length of 48 or 80 takes every vector width, and is no power of two.
"""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ckreg import registry
from ckreg.example import Example, Random
from ckreg.instance import Instance
from ckreg.ops._rehearsal import completed
from ckreg.testing.array_cases import example_cases, filled
from ckreg.testing.case import Case

Change = Callable[[Any], Any]


class Row(NamedTuple):
    fields: dict[str, Any]  # of the problem
    change: Change | None = None  # of the first array's values
    options: dict[str, Any] | None = None  # beyond the example's
    letter: str = "R"  # C makes the last two axes of each array column-major


def with_nans(values: Any) -> Any:
    """Two, close enough to meet in one row or window."""
    if values.dtype.kind not in "iu":
        values.flat[[values.size // 3, values.size // 3 + 1]] = np.nan
    return values


def far_from_zero(values: Any) -> Any:
    """As far as the dtype leaves room for a spread. The first element is an outlier."""
    moved = values.astype("f8") + {2: 100, 4: 1e5, 8: 1e12}[values.itemsize]
    moved.flat[0] += 50
    return moved.astype(values.dtype)


def _shapes(*shapes: tuple[int, ...], **fields: Any) -> list[Row]:
    return [Row({"shape": shape, **fields}) for shape in shapes]


_LAST = {"channel_axis": -1}
_BATCHNORM = [
    *_shapes((9, 31, 48), (0, 5, 16), (3, 0), (1, 1), (67, 3), (3, 2064), **_LAST),
    *_shapes((13, 5, 80), (2, 3, 5, 7)),
    Row({"shape": (301, 16), **_LAST}, with_nans),
    Row({"shape": (301, 16), **_LAST}, far_from_zero),
]
_WINDOWS = [
    *_shapes((2, 5, 6, 7, 16), (0, 3, 3, 3, 16), window=[3], stride=[2], padding=[1], **_LAST),
    *_shapes((1, 1, 1), window=[1]),
    *_shapes((2, 3, 11, 13), window=[3, 2], stride=[1, 3], dilation=[2, 1], padding_after=[0, 1]),
    *_shapes((2, 45, 48), window=[19], stride=[2], padding=[4], **_LAST),
]
_PLANES = {"shape": (2, 7, 9, 16), "window": [2], "padding": [1], **_LAST}
_FORMS: Any = {}, {"batch": 3}, {"batch": 3, "listed": True}
_MATRICES = [*({"m": 48, "n": 80, **form} for form in _FORMS), {"m": 7, "n": 131}, {"m": 1, "n": 1}]
_MATRICES += [{"m": 0, "n": 16}, {"m": 16, "n": 0}, {"m": 16, "n": 16, "batch": 0}]
_VECTORS = [Row({"n": n, **form}) for n, form in zip((4144, 48, 80), _FORMS, strict=True)]
_VECTORS += [Row({"n": 0}), Row({"n": 1}), Row({"n": 37}), Row({"n": 48}, with_nans)]
_DROPOUT = [
    *_shapes((37, 240), (0, 16), (), (3, 5, 7), (4099,), p=0.3),
    Row({"shape": (3, 16)}, with_nans),
]
_DROPOUT += [Row({"shape": (3, 48, length)}, letter="C") for length in (16, 49)]
_EPILOGUE = {"alpha": 0.5, "beta": 2.0, "c": Random((48,), "f32"), "keepdims": False}
_EPILOGUE |= {"then": "relu(a) * b + c", "d": [Random((3, 1), "f16"), Random((3, 48), "f32")]}
_EXTREMES = {"reductions": ["min", "amax"], "indices": True}

ROWS: dict[str, list[Row]] = {
    "elementwise": [
        *_shapes((37, 240), (0, 16), (), (3, 5, 7), (4099,)),
        *_shapes((3, 5, 48), (2, 3, 2, 3, 2, 3, 2, 16), broadcast=[0, 2], operator="multiply"),
        *_shapes((2, 48, 560), (3, 70, 67), operator="permute", axes=[0, 2, 1]),
        Row({"shape": (9, 48), "operator": "silu(a) * b, max(a, 0.5) / b"}, with_nans),
    ],
    "reduce": [
        *_shapes((301, 48), (0, 16), (5, 0), (1,), (67, 3), (3, 2064), axes=[0]),
        *_shapes((2, 4144), (300, 16), (7, 33), axes=[1]),
        *_shapes((7, 3, 80), axes=[0, 2], reductions=["avg", "norm1", "norm2", "mul"]),
        Row({"shape": (5, 3, 208), "axes": [0, 2], **_EXTREMES}, with_nans),
        Row({"shape": (99, 16), "axes": [0], "reductions": ["max"]}, with_nans),
        Row({"shape": (99, 16), "axes": [0], "propagate_nan": False, **_EXTREMES}, with_nans),
        Row({"shape": (3, 37, 48), "axes": [1]}, None, _EPILOGUE),
    ],
    "batchnorm_forward": _BATCHNORM,
    "batchnorm_infer": _BATCHNORM[:-1],
    "batchnorm_backward": [
        *_BATCHNORM[:-1],
        *_shapes((13, 5, 80), saved=False),
        Row({"shape": (301, 16), "saved": False, **_LAST}, far_from_zero),
    ],
    "layernorm": [
        *_shapes((37, 80), (2, 4144), (0, 16), (3, 0), (1, 1), (5, 33)),
        *_shapes((3, 5, 48), dims=2, statistics=True),
        Row({"shape": (5, 208)}, with_nans),
        Row({"shape": (5, 1040)}, far_from_zero),
    ],
    "pool": [
        *_WINDOWS,
        Row(_PLANES | {"indices": True}, with_nans),
        Row(_PLANES | {"mode": "avg"}, with_nans),
        Row(_PLANES | {"mode": "avg", "count_padding": False}),
    ],
    "max_pool_backward": [*_WINDOWS, Row(_PLANES, with_nans)],
    "dropout": [*_DROPOUT, *_shapes((3, 48), mask=True)],
    "dropout_backward": _DROPOUT,
    "gemv": [
        *map(Row, _MATRICES),
        *(Row({"m": m, "n": 48, "trans": trans}) for m, trans in ((301, "T"), (5, "C"))),
        Row({"m": 2, "n": 4144}, with_nans, {"incx": -1}),
        Row({"m": 5, "n": 48}, with_nans, {"alpha": 0.0}),
    ],
    "ger": [*map(Row, _MATRICES), Row({"m": 5, "n": 48, "conj": True}, with_nans, {"incy": -1})],
    "syr": [
        *(Row({"n": 48, **form}) for form in _FORMS),
        *(Row({"n": n, "uplo": "L"}) for n in (0, 1, 37, 80)),
        Row({"n": 16}, with_nans, {"incx": -1}, "C"),
    ],
    "rot": _VECTORS,
    "rotm": [*_VECTORS, *(Row({"n": 48, "flag": flag}, with_nans) for flag in (-2, 0, 1))],
    "rotg": [*map(Row, _FORMS), Row({"batch": 0}), Row({"batch": 300}, with_nans)],
    "rotmg": [*map(Row, _FORMS), Row({"batch": 0}), Row({"batch": 300})],
}


def example_of(op: str, dtype: object, row: Row) -> Example:
    problem: Any = registry.current().operation(op).problem
    example = problem(dtype=dtype, **row.fields).example()
    inputs, options = list(example.inputs), {**example.options, **(row.options or {})}
    if row.change:
        first = next(idx for idx, x in enumerate(inputs) if isinstance(x, Random))
        inputs[first] = row.change(filled(inputs[first], np.random.default_rng(1)))
    return completed(dataclasses.replace(example, inputs=inputs, options=options))


def cases(instance: Instance[Any]) -> Iterator[Case]:
    for row in ROWS[instance.op]:
        words = [f"{name}={value}" for name, value in row.fields.items()]
        words += [*(row.options or ()), *([row.change.__name__] if row.change else ())]
        words += ["column-major"] * (row.letter == "C")
        make = partial(example_of, instance.op, instance.dtype, row)
        yield from example_cases(instance, " ".join(words), make, (), row.letter)
