"""What a cpu instance supports, what it costs and where its code is."""

from importlib import resources
from pathlib import Path

from ckreg.plugin import (
    ROW_OPS,
    CpuKernel,
    Device,
    Estimate,
    GemmInstance,
    Instance,
    Mismatch,
    Rule,
    Signature,
)
from ckreg_cpu import processor
from ckreg_cpu.catalogue import CpuParams
from ckreg_cpu.cost import estimate


def library_path() -> Path:
    return Path(str(resources.files(__package__) / "libckreg_cpu_kernels.so"))


def _processor_has_isa(instance: Instance[CpuParams], signature: object) -> Mismatch | None:
    needed = processor.ISAS[instance.params.isa].features
    missing = [feature for feature in needed if feature not in processor.features()]
    if not missing:
        return None
    return Mismatch(f"a processor without {', '.join(missing)}", f"one with {', '.join(needed)}")


HAS_ISA = Rule("instruction set", _processor_has_isa)


class CpuGemm(GemmInstance[CpuParams]):
    """Takes every size, stride and alignment, so only the processor can rule one out."""

    rules = (HAS_ISA,)

    def kernel(self) -> CpuKernel:
        symbol = f"ckreg_gemm_{self.product.a}_{self.product.b}_{self.params.label}"
        rows_symbol = f"ckreg_rows_{self.params.isa}" if self.op in ROW_OPS else None
        return CpuKernel(library_path(), symbol, rows_symbol=rows_symbol)

    def cost(self, signature: Signature, device: Device) -> Estimate:
        return estimate(self.params, self.product, signature)
