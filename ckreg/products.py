"""The pairs of dtypes that a GEMM multiplies, and what goes with each."""

import itertools
from dataclasses import dataclass
from typing import Literal

from ckreg.dtypes import FP8_FORMATS, Triple

Kind = Literal["half", "f32", "f64", "c64", "c128", "i8", "fp8", "mixed"]
_FLOATS = ("f16", "bf16", "f32")

# The operations whose kernels take the arguments of <ckreg/gemm_args.hpp>. ROW_OPS end with a
# kernel that takes RowArgs.
ROW_OPS = ("gemm_reduce", "gemm_layernorm")
GEMM_OPS = ("gemm", "batched_gemm", "grouped_gemm", "grouped_gemm_fixed_nk", *ROW_OPS)


@dataclass(frozen=True)
class Product:
    a: str
    b: str
    c: str  # the default output
    kind: Kind

    @property
    def dtype(self) -> Triple:
        return self.a, self.b, self.c

    @property
    def outputs(self) -> tuple[str, ...]:
        """The dtypes that the output and the epilogue's tensors may have."""
        if self.kind in ("f64", "c64", "c128"):
            return (self.c,)
        return ("i32", "i8", *_FLOATS) if self.kind == "i8" else _FLOATS

    @property
    def takes_block_scales(self) -> bool:
        return self.kind in ("fp8", "mixed")


def _all() -> list[Product]:
    found = [Product(name, name, name, "half") for name in ("f16", "bf16")]
    found += [Product(name, name, name, name) for name in ("f32", "f64", "c64", "c128")]
    found.append(Product("i8", "i8", "i32", "i8"))
    for pair in FP8_FORMATS.values():
        found += [Product(a, b, "bf16", "fp8") for a, b in itertools.product(pair, pair)]
        found += [Product(a, "f16", "f16", "mixed") for a in pair]
    weights = "i8", "i4", *itertools.chain(*FP8_FORMATS.values())
    return found + [Product(a, b, a, "mixed") for a in ("f16", "bf16") for b in weights]


PRODUCTS = {(product.a, product.b): product for product in _all()}


def products_of(op: str) -> list[Product]:
    if op in ROW_OPS:
        return [product for product in PRODUCTS.values() if product.kind in ("half", "f32")]
    return list(PRODUCTS.values()) if op in GEMM_OPS else []
