"""Element types, and the names that CK, NumPy and PyTorch give them."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from ckreg.errors import ArgumentError, unknown_name

Triple = tuple[str, str, str]


@dataclass(frozen=True)
class DType:
    name: str
    numpy: np.dtype[Any]  # its name is also PyTorch's
    dlpack_code: int
    aliases: tuple[str, ...]


DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("f16", np.dtype(np.float16), 2, ("fp16", "half", "half_t")),
        DType("bf16", np.dtype(ml_dtypes.bfloat16), 4, ("bhalf", "bhalf_t")),
        DType("f32", np.dtype(np.float32), 2, ("fp32", "float", "single")),
        DType("f64", np.dtype(np.float64), 2, ("fp64", "double")),
        DType("i8", np.dtype(np.int8), 0, ("int8_t",)),
        DType("i32", np.dtype(np.int32), 0, ("int32_t",)),
        DType("i64", np.dtype(np.int64), 0, ("int64_t",)),
        DType("e4m3", np.dtype(ml_dtypes.float8_e4m3fn), 10, ("f8_ocp_t",)),
        DType("e4m3fnuz", np.dtype(ml_dtypes.float8_e4m3fnuz), 11, ("f8_fnuz_t",)),
        DType("e5m2", np.dtype(ml_dtypes.float8_e5m2), 12, ("bf8_ocp_t",)),
        DType("e5m2fnuz", np.dtype(ml_dtypes.float8_e5m2fnuz), 13, ("bf8_fnuz_t",)),
    )
}
# CK has one name for two formats, in which the same byte differs in value by a factor of two.
TWO_FORMATS = {"fp8": ("e4m3", "e4m3fnuz"), "bf8": ("e5m2", "e5m2fnuz")}
_SPELLINGS = {
    spelling: dtype.name
    for dtype in DTYPES.values()
    for spelling in (dtype.name, dtype.numpy.name, *dtype.aliases)
}


def parse(dtype: object) -> str:
    """ckreg's name for a dtype object or for any of its spellings."""
    text = np.dtype(dtype).name if isinstance(dtype, type) else str(dtype)
    spelling = text.strip().lower().rpartition(".")[2]
    if spelling in TWO_FORMATS:
        ocp, fnuz = TWO_FORMATS[spelling]
        raise ArgumentError(f"{text!r} is two dtypes: say {ocp} (OCP) or {fnuz} (FNUZ).")
    if spelling not in _SPELLINGS:
        raise unknown_name("dtype", text, _SPELLINGS)
    return _SPELLINGS[spelling]


def parse_triple(dtype: object) -> Triple:
    """The dtypes of A, B and C, from one dtype or from three."""
    if isinstance(dtype, str) and "," in dtype:
        dtype = dtype.split(",")
    if not isinstance(dtype, tuple | list):
        dtype = (dtype,) * 3
    if len(dtype) != 3:
        raise ArgumentError(f"dtype is one type or an (a, b, c) triple, not {dtype!r}.")
    a, b, c = map(parse, dtype)
    return a, b, c


def label(dtype: Triple) -> str:
    return dtype[0] if len(set(dtype)) == 1 else ",".join(dtype)
