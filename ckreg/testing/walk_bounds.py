"""How far each memory-bound operation may be from its reference, before the output is rounded.

Each takes the eps of the arithmetic, and then what the reference takes. A few steps err by _STEPS
eps of their terms, and a sum of n by 2 sqrt(n) eps more, as in compare.py. No bound of a
normalisation grows with the mean.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ckreg.ops import (
    _normalise,
    batchnorm,
    dropout,
    elementwise,
    expression,
    gemv,
    givens,
    layernorm,
    max_pool_backward,
    pool,
    rank_one,
    reduce,
)
from ckreg.ops._blas_plan import each_item, scalar, vector
from ckreg.ops._reference import ACTIVATIONS, wide

_STEPS = 8
_EXACT = ("negative", "abs", "min", "max", "relu", "where")


def _of_sum(eps: float, count: int) -> float:
    return eps * (_STEPS + 2 * math.sqrt(count))


def _size(value: Any) -> Any:
    is_numeric = isinstance(value, np.ndarray | float | complex)
    return np.nan_to_num(abs(wide(value)), posinf=0) if is_numeric else value


def _step(eps: float, name: str, *parts: tuple[Any, Any]) -> tuple[Any, Any]:
    """A value and its error, from those of the arguments."""
    function, values = expression.FUNCTIONS[name], [value for value, _ in parts]
    result = function(*values)
    scale = _size(values[0] if name in ACTIVATIONS else np.asarray(result))
    error = 0 if name in _EXACT else _STEPS * eps * scale
    for idx, (value, slack) in enumerate(parts):
        if np.any(slack) and not (name == "power" and idx):
            moved = (
                function(*values[:idx], value + s * slack, *values[idx + 1 :]) for s in (1, -1)
            )
            error = error + np.maximum(*(_size(np.asarray(each - result)) for each in moved))
    return result, error


def _of_tree(eps: float, tree: expression.Node, inputs: Sequence[tuple[Any, Any]]) -> Any:
    steps = {name: partial(_step, eps, name) for name in expression.FUNCTIONS}
    with np.errstate(all="ignore"):
        return expression.evaluate(tree, inputs, lambda x: (wide(x), eps * abs(x)), steps)[1]


def _elementwise(eps: float, operator: str, *inputs: Any, axes: Any = None, **_: Any) -> Any:
    arrays = [x.transpose(axes) if axes else x for x in elementwise.widened(inputs)]
    pairs = [(x, eps * _size(x) * np.isscalar(y)) for x, y in zip(arrays, inputs, strict=True)]
    return tuple(_of_tree(eps, tree, pairs) for tree in elementwise.trees_of(operator))


def _reduce(eps: float, x: Any, reductions: Any = "add", axes: Any = None, **options: Any) -> Any:
    then, d, indices = options.pop("then", "a"), options.pop("d", ()), options.pop("indices", False)
    sizes = {name: _size(value) for name, value in options.items()}
    bounds = []
    for name in [reductions] if isinstance(reductions, str) else reductions:
        value = reduce.reference(x, name, axes, **options)
        count = x.size // max(value.size, 1)
        if name in reduce.EXTREMES:
            plain = {key: options[key] for key in ("keepdims", "propagate_nan") if key in options}
            extreme = options.get("alpha", 1) * reduce.reference(x, name, axes, **plain)
            scaled = "alpha" in options or "c" in options
            slack = _STEPS * eps * (_size(np.asarray(extreme)) + _size(value)) * scaled
        else:
            slack = _of_sum(eps, count) * _size(reduce.reference(_size(x), name, axes, **sizes))
        (tree,) = expression.parse("then", then)
        bounds.append(_of_tree(eps, tree, [(value, slack), *((wide(each), 0) for each in d)]))
    return (*bounds, *[0] * len(bounds) * indices)


def _normalised(
    eps: float, x: Any, axes: tuple[int, ...], weight: Any, bias: Any, epsilon: float
) -> tuple[Any, Any, Any]:
    mean, variance, centred = _normalise.moments(x, axes)
    relative = _of_sum(eps, math.prod(x.shape[axis] for axis in axes))
    with np.errstate(all="ignore"):
        invstd = 1 / np.sqrt(variance + epsilon)
        y = relative * (_size(centred * invstd) + 1) * _size(weight) + _STEPS * eps * _size(bias)
        of_mean = relative * np.sqrt(variance) + eps * abs(mean)
    return y, of_mean.squeeze(axes), (relative * invstd).squeeze(axes)


def _batchnorm_forward(
    of: float,
    x: Any,
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    channel_axis: int = 1,
) -> Any:
    axes = _normalise.others_than(channel_axis, x.ndim)
    scale, shift = _normalise.spread(weight, 1.0, axes), _normalise.spread(bias, 0.0, axes)
    return _normalised(of, x, axes, scale, shift, eps)


def _layernorm(of: float, x: Any, weight: Any = None, bias: Any = None, **options: Any) -> Any:
    axes = layernorm.normalised_axes(x, weight, bias, options.get("dims"))
    scale, shift = 1.0 if weight is None else weight[...], 0.0 if bias is None else bias[...]
    bounds = _normalised(of, x, axes, scale, shift, options.get("eps", 1e-5))
    return bounds if options.get("statistics") else bounds[0]


def _batchnorm_infer(of: float, x: Any, *parameters: Any, **options: Any) -> Any:
    scaled = batchnorm.infer_reference(x, *parameters[:3], **options)
    return (
        _STEPS * of * (_size(scaled) + _size(batchnorm.infer_reference(x, *parameters, **options)))
    )


def _batchnorm_backward(
    of: float, dy: Any, x: Any, *given: Any, eps: float = 1e-5, channel_axis: int = 1
) -> Any:
    axes = _normalise.others_than(channel_axis, x.ndim)
    count = math.prod(x.shape[axis] for axis in axes)
    mean, variance, _ = _normalise.moments(x, axes)
    weight, invstd = (
        _normalise.spread(given[0] if given else None, 1.0, axes),
        (variance + eps) ** -0.5,
    )
    if len(given) == 3:
        mean, invstd = (_normalise.spread(each, 0, axes) for each in given[1:])
    normal, relative = _size((x - mean) * invstd) + 1, _of_sum(of, count)
    dweight, dbias = ((_size(dy) * each).sum(axes, keepdims=True) for each in (normal, 1))
    dx = _size(weight * invstd) * (_size(dy) + (dbias + normal * dweight) / max(count, 1))
    return 2 * relative * dx, relative * dweight.ravel(), relative * dbias.ravel()


def _pool(eps: float, x: Any, mode: str, window: Any, **options: Any) -> Any:
    if mode == "max":
        return (0, 0) if options.get("indices") else 0
    taps = int(np.max(window)) ** (x.ndim - 2)
    return _of_sum(eps, taps) * _size(pool.reference(_size(x), mode, window, **options))


def _max_pool_backward(
    eps: float, dy: Any, indices: Any, shape: Any, window: Any, **rest: Any
) -> Any:
    sizes = max_pool_backward.reference(_size(dy), indices, shape, window, **rest)
    return _of_sum(eps, int(np.max(window)) ** (dy.ndim - 2)) * sizes


def _relative(reference: Callable[..., Any], eps: float, *inputs: Any, **options: Any) -> Any:
    """For results in which nothing cancels."""
    results = reference(*inputs, **options)
    bounds = [_STEPS * eps * _size(x) for x in (results if type(results) is tuple else [results])]
    return tuple(bounds) if len(bounds) > 1 else bounds[0]


def _by_sizes(reference: Callable[..., Any], eps: float, *inputs: Any, **options: Any) -> Any:
    """For sums of products."""
    count = max(inputs[0].shape[-2:]) if reference is gemv.reference else 0
    sizes = reference(*map(_size, inputs), **{name: _size(x) for name, x in options.items()})
    return _of_sum(eps, count) * sizes


def _rotated(eps: float, x: Any, y: Any, *factors: Any, incx: int = 1, incy: int = 1) -> Any:
    if len(factors) == 1:
        factors = (np.maximum(_size(wide(factors[0]))[..., 1:].max(-1), 1),)
    sizes = (_size(vector(x, incx)) + _size(vector(y, incy))) * sum(
        abs(scalar(f, 1)) for f in factors
    )
    return (_STEPS * eps * sizes,) * 2


BOUNDS: dict[str, Callable[..., Any]] = {
    "elementwise": _elementwise,
    "reduce": _reduce,
    "batchnorm_forward": _batchnorm_forward,
    "batchnorm_backward": _batchnorm_backward,
    "batchnorm_infer": _batchnorm_infer,
    "layernorm": _layernorm,
    "pool": _pool,
    "max_pool_backward": _max_pool_backward,
    "dropout": partial(_relative, dropout.reference),
    "dropout_backward": partial(_relative, dropout.reference),
    "gemv": each_item(partial(_by_sizes, gemv.reference)),
    "ger": each_item(partial(_by_sizes, rank_one.ger_reference)),
    "syr": each_item(partial(_by_sizes, rank_one.syr_reference)),
    "rot": each_item(_rotated),
    "rotm": each_item(_rotated),
    "rotg": each_item(partial(_relative, givens.rotg_reference)),
    "rotmg": each_item(partial(_relative, givens.rotmg_reference)),
}
