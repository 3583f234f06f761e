"""Holds csrc/runtime/gpu_api.hpp to the real headers of HIP and CUDA.

CKREG_HIP_INCLUDE names the folder that has hip/hip_runtime_api.h, and CKREG_CUDA_INCLUDE the one
that has cuda.h. The triton wheel carries both.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest
from support import ROOT

DECLARATIONS = (ROOT / "csrc" / "runtime" / "gpu_api.hpp").read_text()
HEADERS = {"hip": "hip/hip_runtime_api.h", "cuda": "cuda.h"}
CONSTANTS = {
    "hip": {
        "0": "hipSuccess",
        "kHip.multiprocessor_count": "hipDeviceAttributeMultiprocessorCount",
        "kRelaxedCapture": "hipStreamCaptureModeRelaxed",
        "sizeof(HipProperties)": "sizeof(hipDeviceProp_tR0600)",
        "offsetof(HipProperties, arch_name)": "offsetof(hipDeviceProp_tR0600, gcnArchName)",
        "sizeof(HipProperties::arch_name)": "sizeof(hipDeviceProp_tR0600::gcnArchName)",
    },
    "cuda": {
        "0": "CUDA_SUCCESS",
        "kCuda.multiprocessor_count": "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT",
        "kRelaxedCapture": "CU_STREAM_CAPTURE_MODE_RELAXED",
        "kCudaMajor": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR",
        "kCudaMinor": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR",
        "kCudaMaxDynamicLds": "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
        "kCudaMayOverlap": "CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION",
        "sizeof(CudaLaunchAttribute)": "sizeof(CUlaunchAttribute)",
        "offsetof(CudaLaunchAttribute, value)": "offsetof(CUlaunchAttribute, value)",
        "offsetof(CudaLaunch, stream)": "offsetof(CUlaunchConfig, hStream)",
        "offsetof(CudaLaunch, num_attributes)": "offsetof(CUlaunchConfig, numAttrs)",
    },
}
LAUNCH_KEY_PREFIXES = {"hip": "HIP_LAUNCH_PARAM_", "cuda": "CU_LAUNCH_PARAM_"}
PROGRAM = """
{declarations}
#include <{header}>
#include <cassert>
#include <string_view>
#include "same_abi.hpp"
#define CHECK(fact) static_assert(fact, #fact)
#define QUOTE(name) #name
#define SYMBOL(name) std::string_view(QUOTE(name))
using namespace ckreg::gpu;
{checks}
int main() {{ {run_time_checks} }}
"""


def run(*command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    if done.returncode:
        raise AssertionError(done.stderr)  # pytest would shorten an assert's message
    return done.stdout


def functions(declarations, platform):
    """The member and the symbol of each function that the platform has."""
    listing = "#define ROW(member, hip, cuda, ...) @ member hip cuda\nCKREG_GPU_FUNCTIONS(ROW)"
    expanded = run("c++", "-xc++", "-E", "-P", "-", text=declarations + listing)
    rows = re.finditer(r"@ (?P<member>\w+) (?P<hip>\S+) (?P<cuda>\S+)", expanded)
    found = {row["member"]: row[platform].strip('"') for row in rows if row[platform] != "nullptr"}
    assert "launch" in found
    return found


def check(declarations, platform, folder):
    variable = f"CKREG_{platform.upper()}_INCLUDE"
    if not (include := os.environ.get(variable)):
        pytest.skip(f"{variable} is not set")
    if not (Path(include) / HEADERS[platform]).is_file():
        pytest.fail(f"{variable} is {include}, which has no {HEADERS[platform]}")

    facts = [f"{ours} == {theirs}" for ours, theirs in CONSTANTS[platform].items()]
    for member, symbol in functions(declarations, platform).items():
        facts.append(f"same_call(Functions().{member}, decltype(&{symbol})())")
        # A macro may lead a name to a newer symbol, such as one that ends in _v2. dlsym does not.
        facts.append(f'SYMBOL({symbol}) == "{symbol}"')
    # These are casts to void*, which no constant expression may hold.
    keys = {
        "kLaunchBufferPointer": "BUFFER_POINTER",
        "kLaunchBufferSize": "BUFFER_SIZE",
        f"k{platform.title()}.launch_end": "END",
    }
    prefix = LAUNCH_KEY_PREFIXES[platform]
    program = PROGRAM.format(
        declarations=declarations,
        header=HEADERS[platform],
        checks="\n".join(f"CHECK({fact});" for fact in facts),
        run_time_checks="".join(f"assert({k} == size_t({prefix}{v}));" for k, v in keys.items()),
    )
    options = "-std=c++20", "-w", "-D__HIP_PLATFORM_AMD__", f"-I{Path(__file__).parent}"
    run("c++", "-xc++", *options, f"-I{include}", "-", "-o", folder / "check", text=program)
    run(folder / "check")


@pytest.mark.parametrize("platform", HEADERS)
def test_declarations_match(platform, tmp_path):
    check(DECLARATIONS, platform, tmp_path)


def edited(edits):
    declarations = DECLARATIONS
    for old, new in edits:
        assert declarations.count(old) == 1, old
        declarations = declarations.replace(old, new)
    return declarations


def test_wrong_declarations_do_not_compile(tmp_path):
    # An edit for each kind of mistake, by a part of the assertion that it breaks.
    mistakes = {
        "&hipInit)": ("unsigned flags", "unsigned flags, int more"),
        "&hipGetDeviceCount)": ("int* count", "long* count"),
        "&hipDeviceGetAttribute)": ("int* value, int attribute", "int* value, long attribute"),
        "&hipModuleLoadData)": ("void** module", "void* module"),
        "&hipModuleLaunchKernel)": ("unsigned lds_bytes", "float lds_bytes"),
        "SYMBOL(hipGetDeviceProperties)": ('R0600"', '"'),
        "kHip.multiprocessor_count": ("{63,", "{16,"),
        "offsetof(HipProperties": ("before[1160]", "before[1152]"),
        "sizeof(HipProperties)": ("after[56]", "after[48]"),
    }
    declarations = edited(mistakes.values())
    with pytest.raises(AssertionError) as caught:
        check(declarations, "hip", tmp_path)
    errors = "\n".join(re.findall(r"error: static.assert.*", str(caught.value)))
    assert [part for part in mistakes if part not in errors] == []


def test_a_wrong_terminator_is_caught(tmp_path):
    declarations = edited([("{63, 3,", "{63, 0,")])
    with pytest.raises(AssertionError, match=r"Assertion .kHip\.launch_end"):
        check(declarations, "hip", tmp_path)
