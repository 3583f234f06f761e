"""PyTorch's matmul and grouped_mm as instances, to race the vendors' libraries against ckreg."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import ckreg
from ckreg.plugin import Arch, Device, Mismatch, Params, PlainGemm, PythonKernel, Rule, Signature

CKREG_INTERFACE = 1
_FUNCTIONS = {
    "gemm": "matmul",
    "batched_gemm": "bmm",
    "grouped_gemm": "matmul_loop",
    "grouped_gemm_fixed_nk": "grouped_mm",
}


@dataclass(frozen=True)
class Function(Params):
    name: str

    @property
    def label(self) -> str:
        return f"torch_{self.name}"


def _cuts_rows(instance: "TorchGemm", signature: Signature) -> Mismatch | None:
    """grouped_mm needs each cut of K aligned, and only the device knows where they fall."""
    return Mismatch("offsets that cut K", "offsets that cut rows") if signature.cuts_k else None


class TorchGemm(PlainGemm[Function]):
    libraries = ("PyTorch",)
    rules = (Rule("offsets", _cuts_rows),)

    def kernel(self) -> PythonKernel:
        from ckreg_vendor import functions  # Browsing should not wait for PyTorch to import.

        return PythonKernel(getattr(functions, self.params.name))

    def cost(self, signature: Signature, device: Device) -> float:
        """There is no model of another library, so it runs when asked for, pinned or alone."""
        return math.inf


@ckreg.hookimpl
def ckreg_instances(op: str, arch: Arch) -> Iterator[TorchGemm]:
    if op in _FUNCTIONS:
        for dtype in ("bf16",) if op == "grouped_gemm_fixed_nk" else ("f16", "bf16", "f32"):
            triple = dtype, dtype, dtype
            yield TorchGemm(op, "vendor", arch.name, triple, "***", Function(_FUNCTIONS[op]))
