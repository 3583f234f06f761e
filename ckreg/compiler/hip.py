"""HIP source to an AMD code object, with the clang and lld inside the ziglang wheel."""

import importlib.util
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from ckreg.errors import CompileError

# `zig clang` and `zig ld.lld` are undocumented commands, hence the exact version.
REQUIREMENT = "ziglang==0.17.1"
LISTING_SECTION = ".ckreg.listing"
# Version 6, the default, would need ROCm 6.3.
_CODE_OBJECT = "-mcode-object-version=5"
FLAGS = (
    *("-x", "hip", "--cuda-device-only", "--no-gpu-bundle-output", "-fuse-cuid=none"),
    *("-nogpuinc", "-nogpulib", "-nostdinc", "-O3", "-std=c++20", _CODE_OBJECT),
    # This pass would hold the constants of every loop in registers throughout the kernel.
    *("-mllvm", "-disable-machine-licm"),
)


def missing() -> str | None:
    """Why this compiler cannot run, or None if it can."""
    if importlib.util.find_spec("ziglang") is None:
        return f"the HIP compiler is not installed; run: pip install {REQUIREMENT}"
    return None


def compile_source(
    text: str, arch: str, defines: Mapping[str, object], include_dirs: Sequence[Path]
) -> bytes:
    """Returns an ELF code object.

    zig has no disassembler, so the assembly that the object was made from rides along in
    LISTING_SECTION, which a driver never loads. The emulator reads it.
    """
    with tempfile.TemporaryDirectory(prefix="ckreg-") as name:
        folder = Path(name)
        (folder / "kernel.hip").write_text(text, encoding="utf-8")
        options = [f"-D{key}={value}" for key, value in defines.items()]
        options += [f"-I{path.absolute()}" for path in include_dirs]
        options += [f"--offload-arch={arch}", "-S", "kernel.hip", "-o", "listing.s"]
        _zig(folder, "clang", *FLAGS, *options)
        (folder / "kernel.s").write_text(
            f'.include "listing.s"\n.section {LISTING_SECTION},"",@progbits\n.incbin "listing.s"\n'
        )
        target = ("--target=amdgcn-amd-amdhsa", f"-mcpu={arch}", _CODE_OBJECT)
        _zig(folder, "clang", *target, "-c", "kernel.s", "-o", "kernel.o")
        _zig(folder, "ld.lld", "-shared", "--no-undefined", "kernel.o", "-o", "kernel.hsaco")
        return (folder / "kernel.hsaco").read_bytes()


def _zig(folder: Path, *arguments: str) -> None:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise CompileError(missing())
    command = [str(Path(spec.origin).with_name("zig")), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise CompileError(f"{arguments[0]} failed with status {done.returncode}:\n{done.stderr}")
