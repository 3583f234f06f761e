"""The same device source to an NVIDIA cubin, with NVRTC."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ckreg.errors import CompileError

REQUIREMENT = "cuda-bindings==13.* nvidia-cuda-nvrtc==13.*"
FLAGS = ("--std=c++20", "--device-as-default-execution-space")
_TARGETS = {"sm_90": "sm_90a"}  # which adds wgmma


@functools.cache
def missing() -> str | None:
    """Why this compiler cannot run, or None if it can."""
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, OSError, RuntimeError):
        packages = " ".join(f"'{package}'" for package in REQUIREMENT.split())
        return f"NVRTC is not installed; run: pip install {packages}"
    return None


def compile_source(
    text: str, arch: str, defines: Mapping[str, object], include_dirs: Sequence[Path]
) -> bytes:
    from cuda.bindings import nvrtc

    options = [*FLAGS, f"--gpu-architecture={_TARGETS.get(arch, arch)}"]
    options += [f"-D{key}={value}" for key, value in defines.items()]
    options += [f"-I{path.absolute()}" for path in include_dirs]
    program = _checked(*nvrtc.nvrtcCreateProgram(text.encode(), b"kernel.hip", 0, [], []))
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
        if status:
            log = bytearray(_checked(*nvrtc.nvrtcGetProgramLogSize(program)))
            _checked(*nvrtc.nvrtcGetProgramLog(program, log))
            raise CompileError(f"{status.name}:\n{log[:-1].decode(errors='replace')}")
        cubin = bytearray(_checked(*nvrtc.nvrtcGetCUBINSize(program)))
        _checked(*nvrtc.nvrtcGetCUBIN(program, cubin))
        return bytes(cubin)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _checked(status: Any, result: Any = None) -> Any:
    if status:
        raise CompileError(f"NVRTC failed with {status.name}")
    return result
