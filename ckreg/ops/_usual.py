"""The commonest call of each memory-bound operation, which a build compiles ahead of time."""

import functools
from typing import Any

from ckreg import dtypes, ops

_IMAGES = {"shape": (16, 16, 16, 16), "channel_axis": -1}
_FIELDS: dict[str, dict[str, Any]] = {
    **{f"batchnorm_{name}": _IMAGES for name in ("forward", "backward", "infer")},
    **dict.fromkeys(("pool", "max_pool_backward"), _IMAGES),
    **{name: {"m": 16, "n": 16} for name in ("gemv", "ger")},
    **{name: {"n": 16} for name in ("syr", "rot", "rotm")},
    **{name: {"batch": 16} for name in ("rotg", "rotmg")},
}


@functools.cache
def usual_signature(op: str, dtype: dtypes.Triple) -> Any:
    fields = _FIELDS.get(op, {"shape": (16, 16)})
    if op.startswith("batchnorm") and dtype[0] != "f64":
        dtype = dtype[0], "f32", dtype[0]
    (problem,) = [each.problem for each in ops.ckreg_operations() if each.name == op]
    return problem(dtype=dtype, **fields).signature()
