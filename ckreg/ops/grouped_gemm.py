"""grouped_gemm: a list of products, each with its own sizes and strides."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self, Unpack

from pydantic import model_validator

from ckreg import dispatch
from ckreg.operation import Operation
from ckreg.ops._gemm import Array, GemmOptions, GemmProblem, Size, Stride, cases, example
from ckreg.ops._reference import Part, Values
from ckreg.signature import Signature


class GroupedGemm(GemmProblem):
    """Each list has an entry a group."""

    op: ClassVar[str] = "grouped_gemm"

    m: tuple[Size, ...]
    n: tuple[Size, ...]
    k: tuple[Size, ...]
    stride_a: tuple[Stride, ...] | None = None
    stride_b: tuple[Stride, ...] | None = None
    stride_c: tuple[Stride, ...] | None = None

    @model_validator(mode="after")
    def _one_entry_a_group(self) -> Self:
        for name in ("n", "k", "stride_a", "stride_b", "stride_c"):
            values = getattr(self, name)
            if values is not None and len(values) != len(self.m):
                raise ValueError(f"{name} has {len(values)} entries, but m has {len(self.m)}")
        return self

    def signature(self) -> Signature:
        leading = [s or [None] * len(self.m) for s in (self.stride_a, self.stride_b, self.stride_c)]
        sizes = zip(self.m, self.n, self.k, strict=True)
        return self._signature(self.op, zip(sizes, zip(*leading, strict=True), strict=True))


def parts(a: Iterable[Values], b: Iterable[Values], **options: Any) -> list[Part]:
    return [
        Part(
            left,
            right,
            {key: x[g] if isinstance(x, list | tuple) else x for key, x in options.items()},
        )
        for g, (left, right) in enumerate(zip(a, b, strict=True))
    ]


def reference(a: Iterable[Values], b: Iterable[Values], **options: Any) -> list[Values]:
    return [part.result() for part in parts(a, b, **options)]


def grouped_gemm(
    a: Iterable[Array], b: Iterable[Array], **options: Unpack[GemmOptions]
) -> list[Array]:
    """Returns [a[g] @ b[g] for each g], where a[g] is [M, K] and b[g] is [K, N].

    `out` is a list. Each tensor of GemmOptions is a list too, or one array for all groups.
    """
    results: list[Array] = dispatch.dispatcher().grouped_gemm(a, b, options)
    return results


OPERATION = Operation(GroupedGemm.op, GroupedGemm, reference, cases, example)
