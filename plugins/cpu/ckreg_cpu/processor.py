"""The instruction sets that the kernels are built for, and those that this processor has."""

import functools
import platform
from dataclasses import dataclass
from pathlib import Path

CPUINFO = Path("/proc/cpuinfo")


@dataclass(frozen=True)
class Isa:
    name: str
    vector_bytes: int
    registers: int
    fused: bool  # multiplies and adds in one instruction
    features: tuple[str, ...] = ()  # as Linux names them


def _built_isas() -> tuple[Isa, ...]:
    machine = platform.machine()
    if machine == "aarch64":
        return (Isa("portable", 16, 32, fused=True),)
    portable = Isa("portable", 16, 16, fused=False)
    if machine != "x86_64":
        return (portable,)
    avx2 = ("avx2", "fma", "f16c")
    avx512 = ("avx512f", "avx512bw", "avx512dq", "avx512vl", *avx2)
    return (
        portable,
        Isa("avx2", 32, 16, fused=True, features=avx2),
        Isa("avx512", 64, 32, fused=True, features=avx512),
    )


ISAS = {isa.name: isa for isa in _built_isas()}


@functools.cache
def features() -> frozenset[str]:
    """Linux lists a feature only if it also saves its registers. Without /proc, none is known."""
    if not CPUINFO.exists():
        return frozenset()
    with CPUINFO.open() as lines:
        flags = next((line for line in lines if line.startswith("flags")), "")
    return frozenset(flags.partition(":")[2].split())
