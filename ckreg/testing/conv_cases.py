"""What the conformance kit runs for a convolution."""

import dataclasses
from collections.abc import Iterator
from functools import partial
from typing import Any

from ckreg.instance import Instance
from ckreg.testing.buffers import ALIGNED, ODD, STRIDED
from ckreg.testing.case import Case
from ckreg.testing.conv_trial import ConvTrial

_ALL_TERMS = "bias", "scale_x", "scale_weight", "scale_out"
_FULL: dict[str, Any] = {"terms": _ALL_TERMS, "options": {"activation": "relu", "amax": True}}
_BIASED: dict[str, Any] = {"terms": ("bias",), "options": {"activation": "relu"}}
_GROUPS = 4, 1, 8, 32
_UNEVEN = (2, 0), (0, 1)
_QUICK_CASES, _REPEATED_CASES, _OTHER_OUTPUT = 3, (0,), 3


def _trials(rows: int, cols: int) -> dict[str, list[ConvTrial]]:
    """The sizes are batch, groups, channels and filters. A tile has these rows and columns.

    After the first trial of a case come forms of it for instances that refuse that one.
    """
    trial, wide, side = ConvTrial, cols + 16, (rows + 8) // 14 + 1

    def forms(first: ConvTrial) -> list[ConvTrial]:
        plain = dataclasses.replace(first, stride=1, dilation=1)
        depthwise = dataclasses.replace(first, groups=36, channels=1, filters=1)
        square = dataclasses.replace(
            first,
            groups=40 // (n := _GROUPS[sum(first.size) % 4]) or 3,
            channels=n,
            filters=n,
            dilation=1,
        )
        pointwise = dataclasses.replace(plain, taps=(1,) * len(first.size), padding=0)
        pointwise = dataclasses.replace(pointwise, **_BIASED) if first.terms else pointwise
        return [
            first,
            depthwise,
            square,
            dataclasses.replace(square, stride=1),
            pointwise,
            dataclasses.replace(plain, taps=(3,) * len(first.size)),
        ]

    cases = {
        "tile edges": trial(2, 1, 16, wide, (side, 7), (3, 3), 1, 1, k_batch=2),
        "strides, uneven padding and groups": trial(
            2, 2, wide, 16, (6, 11), (3, 3), 2, _UNEVEN, spacing=ALIGNED, **_BIASED
        ),
        "channels first, odd sizes and pointers": trial(
            2, 3, 5, 3, (5, 10), (2, 3), 1, 1, (2, 1), "FFF", ODD
        ),
        "small groups, and the whole epilogue": trial(
            1, 12, 4, 2, (5, 9), (3, 3), 1, "same", k_batch=3, **_FULL
        ),
        "three axes": trial(2, 1, 16, 8, (4, 3, 5), (2, 1, 3), 2, (1, 0, 1), (2, 1, 1)),
        "one axis, dilated": trial(3, 2, 8, 16, (21,), (3,), 2, 3, 2, "LFL"),
        "three channels": trial(1, 1, 3, 8, (9, 12), (5, 5), 2, 2, layout="LLF"),
        "a stride past the filter": trial(1, 1, 16, 8, (8, 11), (2, 1), (3, 4), 0, layout="FLL"),
        "one tap": trial(3, 1, 40, 24, (4, 5), (1, 1), layout="FFF", **_BIASED),
        "strided tensors": trial(2, 2, 2, 3, (4, 5), (3, 3), 1, 4, spacing=STRIDED, **_FULL),
        "a channel multiplier": trial(2, 5, 1, 3, (6, 6), (3, 3), 1, 1),
    }
    empty = {
        "no images": trial(0, 1, 8, 8, (4, 4), (3, 3), **_FULL),
        "no channels": trial(1, 2, 0, 4, (3, 3), (3, 3), 1, 1, **_FULL),
        "no filters": trial(1, 2, 4, 0, (3, 3), (3, 3), 2, 1),
        "only padding": trial(2, 1, 8, 8, (0, 3), (1, 3), 1, 1, **_BIASED),
    }
    return {name: forms(each) for name, each in cases.items()} | {n: [x] for n, x in empty.items()}


def cases(instance: Instance[Any]) -> Iterator[Case]:
    rows, cols = (instance.params.get(name, 32) for name in ("block_m", "block_n"))
    for number, (name, trials) in enumerate(_trials(rows, cols).items()):
        dtype = instance.dtype
        if number == _OTHER_OUTPUT:
            narrow = [
                each for each in instance.outputs if each in (dtype[0], "i8") and each != dtype[2]
            ]
            dtype = *dtype[:2], narrow[0] if narrow else "bf16" if dtype[2] == "f32" else "f32"
        attempts = [partial(each.run, instance.op, dtype, instance) for each in trials]
        yield Case(name, attempts, repeats=number in _REPEATED_CASES, quick=number < _QUICK_CASES)
