"""The state of PyTorch that decides how a call must be made."""

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

LIBRARY = torch.library.Library("ckreg", "DEF")
_PLAIN = (Tensor, torch.nn.Parameter)

# Looked up once, since every call asks them all.
autocasts = torch._C._is_any_autocast_enabled
_are_transforms_active = torch._C._are_functorch_transforms_active
_is_dynamo_compiling = torch.compiler.is_dynamo_compiling
_is_tracing = torch._C._is_tracing


def is_transformed() -> bool:
    """By torch.func or forward-mode AD, whose tangents a plain call would drop."""
    if forward_ad._current_level >= 0:
        if _is_dynamo_compiling():
            torch._dynamo.graph_break()  # A compiled operator would drop them too.
        return True
    return not torch.compiler.is_compiling() and _are_transforms_active()


def is_direct(*tensors: Tensor | None) -> bool:
    """True if nothing could tell a direct call from one through PyTorch's slower dispatcher."""
    if _is_dynamo_compiling():  # The tracers that follow Dynamo, or replace it, are modes.
        return False
    for tensor in tensors:
        if tensor is not None and (type(tensor) not in _PLAIN or tensor.is_meta):
            return False
    if forward_ad._current_level >= 0 or _are_transforms_active():
        return False
    return not (is_in_torch_dispatch_mode() or _is_tracing())


def needs_gradient(*tensors: Tensor | None) -> bool:
    if torch.is_grad_enabled():
        for tensor in tensors:
            if tensor is not None and tensor.requires_grad:
                return True
    return False


def autocast(tensor: Tensor) -> Tensor:
    """As autocast treats an operand of torch.mm."""
    device = tensor.device.type
    eligible = tensor.is_floating_point() and tensor.dtype != torch.float64
    if eligible and device in ("cpu", "cuda") and torch.is_autocast_enabled(device):
        return tensor.to(torch.get_autocast_dtype(device))
    return tensor
