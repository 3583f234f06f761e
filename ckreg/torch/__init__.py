"""ckreg as PyTorch operators, with gradients. `ckreg.torch.transformers` builds on them."""

from ckreg.torch import experts  # noqa: F401  # registers torch.ops.ckreg.moe
from ckreg.torch.functional import grouped_mm

__all__ = ["grouped_mm"]
