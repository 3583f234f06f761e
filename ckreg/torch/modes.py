"""The state of PyTorch that decides how a call must be made."""

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

LIBRARY = torch.library.Library("ckreg", "DEF")
_PLAIN = (Tensor, torch.nn.Parameter)


def is_transformed() -> bool:
    """By torch.func or forward-mode AD, whose tangents a plain call would drop."""
    if forward_ad._current_level >= 0:
        if torch.compiler.is_dynamo_compiling():
            torch._dynamo.graph_break()  # A compiled operator would drop them too.
        return True
    return not torch.compiler.is_compiling() and torch._C._are_functorch_transforms_active()


def needs_operator(*tensors: Tensor | None) -> bool:
    """False if nothing could tell a direct call from one through PyTorch's slower dispatcher."""
    if torch.compiler.is_compiling():
        return True
    for tensor in tensors:
        if tensor is not None and (type(tensor) not in _PLAIN or tensor.is_meta):
            return True
    return bool(is_in_torch_dispatch_mode() or torch._C._is_tracing())


def needs_gradient(*tensors: Tensor | None) -> bool:
    if torch.is_grad_enabled():
        for tensor in tensors:
            if tensor is not None and tensor.requires_grad:
                return True
    return False


def autocast(tensor: Tensor) -> Tensor:
    """As autocast treats an operand of torch.mm."""
    if not torch._C._is_any_autocast_enabled():
        return tensor
    device = tensor.device.type
    eligible = tensor.is_floating_point() and tensor.dtype != torch.float64
    if eligible and device in ("cpu", "cuda") and torch.is_autocast_enabled(device):
        return tensor.to(torch.get_autocast_dtype(device))
    return tensor
