"""grouped_mm: the operator, its gradients, and the quickest way to each."""

from typing import Any

import torch
from torch import Tensor

from ckreg.errors import ArgumentTypeError
from ckreg.torch import modes
from ckreg.torch.product import empty_result, multiply

_ALIGNED_WIDTH = 8  # elements in 16 bytes, which the fast GPU kernels need


def grouped_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    *,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    """torch.nn.functional.grouped_mm, for any sizes and strides. `offs` has each group's end.

        [M, K] @ [G, K, N] -> [M, N]        offs cuts M; rows past the last are zero
        [G, M, K] @ [K, N] -> [M, N]        offs cuts N; columns past the last are zero
        [M, K] @ [K, N] -> [G, M, N]        offs cuts K
        [G, M, K] @ [G, K, N] -> [G, M, N]  no offs

    `bias` is [N] or [G, N], or broadcasts to [G, M, N]. It cannot vary along an axis that is cut.
    """
    if not (isinstance(mat_a, Tensor) and isinstance(mat_b, Tensor)):
        _require_tensors(mat_a=mat_a, mat_b=mat_b)
    if offs is not None and not isinstance(offs, Tensor):
        _require_tensors(offs=offs)
    if bias is not None:
        _require_tensors(bias=bias)
        bias = bias[:, None] if bias.ndim == 2 else bias[(None,) * (3 - bias.ndim)]
    if mat_b.ndim == 2 == mat_a.ndim and mat_a.shape[1] != mat_b.shape[0]:
        depth = min(mat_a.shape[1], mat_b.shape[0])  # PyTorch lets them differ past the offsets.
        mat_a, mat_b = mat_a[:, :depth], mat_b[:depth]
    if modes.autocasts():
        mat_a, mat_b = modes.autocast(mat_a), modes.autocast(mat_b)
    return _call(mat_a, mat_b, offs, bias, out_dtype)


def _require_tensors(**arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, Tensor):
            raise ArgumentTypeError(f"{name} is a {type(value).__name__}, but must be a tensor.")


def _call(
    a: Tensor,
    b: Tensor,
    offs: Tensor | None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    if not modes.is_direct(a, b, offs, bias):
        if modes.is_transformed():
            return _Transformable.apply(a, b, offs, bias, out_dtype)
        return _OPERATOR(a, b, offs, bias, out_dtype)
    if modes.needs_gradient(a, b, bias):
        return _apply_directly(a, b, offs, bias, out_dtype)
    return multiply(a, b, offs, bias, out_dtype)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor | None = None) -> None:
    """An operand is kept only for the gradient of the other."""
    a, b, offs, bias, _ = inputs
    wanted = ctx.needs_input_grad
    ctx.save_for_backward(a if wanted[1] else None, b if wanted[0] else None, offs)
    ctx.operands = a.dtype, a.stride(), b.stride(), None if bias is None else bias.shape


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (a, b, offs), wanted = ctx.saved_tensors, ctx.needs_input_grad
    dtype, a_strides, b_strides, bias_shape = ctx.operands
    if 1 not in grad.stride()[-2:]:  # as after sum(); only the slowest kernels would take it
        grad = grad.contiguous()
    narrow = grad if grad.dtype == dtype else grad.to(dtype)
    is_last = not torch.is_grad_enabled() and modes.is_direct(grad, a, b, offs)
    product = multiply if is_last else _call
    grad_a = grad_b = grad_bias = None
    # Each is made in its operand's layout, or autograd would copy it into that.
    if wanted[0]:
        by_column = a_strides[-2] == 1 != a_strides[-1]
        grad_a = product(b, narrow.mT, offs).mT if by_column else product(narrow, b.mT, offs)
    if wanted[1]:
        by_column = b_strides[-2] == 1 != b_strides[-1]
        grad_b = product(narrow.mT, a, offs).mT if by_column else product(a.mT, narrow, offs)
    if bias_shape is not None and wanted[3]:
        ranks = len(a_strides), len(b_strides)
        grad_bias = _group_sums(grad, offs, ranks).sum_to_size(bias_shape)
    return grad_a, grad_b, None, grad_bias, None


def _group_sums(grad: Tensor, offs: Tensor | None, ranks: tuple[int, int]) -> Tensor:
    """Gives it an axis of groups, summing along the axis that the offsets cut."""
    if ranks == (2, 3):
        return _call(grad.new_ones(grad.shape[0], _ALIGNED_WIDTH).mT, grad, offs)[:, :1]
    return _group_sums(grad.mT, offs, (2, 3)).mT if ranks == (3, 2) else grad


class _Direct(torch.autograd.Function):  # type: ignore[misc]
    """With a setup_context, `apply` would inspect the signature of `forward` on every call."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        out = multiply(*inputs)
        _save(ctx, inputs)
        return out

    backward = staticmethod(_backward)


# Function.apply only prepares for torch.func, which `_call` has ruled out, and then calls this.
_apply_directly = super(torch.autograd.Function, _Direct).apply


class _Transformable(torch.autograd.Function):  # type: ignore[misc]
    generate_vmap_rule = True

    @staticmethod
    def forward(a: Tensor, b: Tensor, offs: Any, bias: Any, out_dtype: Any) -> Tensor:
        return _OPERATOR(a, b, offs, bias, out_dtype)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        _save(ctx, inputs)
        ctx.save_for_backward(*inputs[:3])  # vmap needs the two lists to be the same
        ctx.save_for_forward(*inputs[:3])
        ctx.out_dtype = inputs[4]

    @staticmethod
    def jvp(ctx: Any, d_a: Tensor, d_b: Tensor, _offs: Any, d_bias: Any, _dtype: Any) -> Tensor:
        a, b, offs = ctx.saved_tensors
        return _call(d_a, b, offs, d_bias, ctx.out_dtype) + _call(a, d_b, offs, None, ctx.out_dtype)

    backward = staticmethod(_backward)


modes.LIBRARY.define(
    "grouped_mm(Tensor mat_a, Tensor mat_b, Tensor? offs, Tensor? bias, ScalarType? out_dtype)"
    " -> Tensor",
    tags=(torch.Tag.pt2_compliant_tag,),
)
_OPERATOR = torch.ops.ckreg.grouped_mm.default
modes.LIBRARY.impl(_OPERATOR, multiply, "CompositeExplicitAutograd")
torch.library.register_fake(_OPERATOR, empty_result, lib=modes.LIBRARY)
torch.library.register_autograd(_OPERATOR, _backward, setup_context=_save, lib=modes.LIBRARY)
