"""The CMake options, and a wheel built with them."""

import json
import subprocess
import sys
import zipfile

import pybind11
import pytest
from support import ROOT, run_python

import cmake
from ckreg import build_steps, compiler, factory
from ckreg.compiler import cache

# An editable install is found by a hook that comes before sys.path.
WITHOUT_EDITABLE = """
import sys
sys.meta_path[:] = [hook for hook in sys.meta_path if "ScikitBuild" not in type(hook).__name__]
"""


def configure(folder, *defines):
    paths = f"Python_EXECUTABLE={sys.executable}", f"pybind11_DIR={pybind11.get_cmake_dir()}"
    command = [
        f"{cmake.CMAKE_BIN_DIR}/cmake",
        "-S",
        ROOT,
        "-B",
        folder,
        *(f"-D{each}" for each in (*paths, *defines)),
    ]
    return subprocess.run(command, capture_output=True, text=True)


def kernel_list(folder, *defines):
    done = configure(folder, *defines)
    assert done.returncode == 0, done.stderr
    return (folder / "ckreg/kernels.json").read_text()


@pytest.mark.parametrize(
    ("define", "valid"),
    [
        ("DISABLE_XDL=ON", "Unknown build option DISABLE_XDL. Valid options:"),
        ("FORCE_DISABLE_XLD:BOOL=ON", "FORCE_DISABLE_XDL"),
        ("FORCE_DISABLE_XDL=OF", "must be ON or OFF"),
        ("GPU_TARGETS=gfx942;gfx1021", "gfx1201"),
        ("DTYPES=fp61", "fp16"),
        ("CKREG_PREBUILD_OPS=grouped", "grouped_gemm_fixed_nk"),
    ],
)
def test_a_misspelling_stops_the_build_with_the_valid_names(tmp_path, define, valid):
    done = configure(tmp_path, define)
    assert done.returncode != 0
    assert valid in " ".join(done.stderr.split())


def test_the_kernel_list_repeats_and_follows_the_options(tmp_path):
    first = kernel_list(tmp_path, "GPU_TARGETS=gfx90a:xnack-;gfx1100")
    assert kernel_list(tmp_path) == first
    assert {arch for _, _, arch in json.loads(first).values()} == {"gfx90a", "gfx1100"}
    assert "ckreg_wmma" in first
    narrowed = kernel_list(tmp_path, "FORCE_DISABLE_WMMA=ON", "DTYPES=bf16")
    assert "ckreg_wmma" not in narrowed
    assert '"F16"' in first
    assert '"F16"' not in narrowed
    assert "E4M3" not in kernel_list(tmp_path, "DTYPES=fp8", "CKREG_PREBUILD_OPS=gemm")
    assert "E4M3FNUZ" in kernel_list(tmp_path, "CK_USE_FP8_ON_UNSUPPORTED_ARCH=on")
    assert kernel_list(tmp_path, "GPU_TARGETS=") == "{}"


def test_default_targets_come_from_the_kernels_topology(tmp_path):
    for node, version in enumerate((0, 90010, 90402, 90402, 120001, 100301)):
        (tmp_path / str(node)).mkdir()
        (tmp_path / str(node) / "properties").write_text(
            f"simd_count 4\ngfx_target_version {version}\n"
        )
    assert build_steps.amd_gpus(tmp_path) == ["gfx1201", "gfx90a", "gfx942"]


def test_a_wheel_holds_only_what_is_enabled(tmp_path):
    defines = ["GPU_TARGETS=gfx1201;gfx942", "DTYPES=bf16"]
    defines += [f"FORCE_DISABLE_{name}=ON" for name in ("XDL", "TILE", "CPU")]
    pip = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation"]
    settings = [f"--config-settings=cmake.define.{define}" for define in defines]
    subprocess.run([*pip, "-w", tmp_path, *settings, ROOT], check=True)
    site = tmp_path / "site"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)

    assert {path.name for path in site.iterdir() if "-" not in path.name} == {"ckreg", "ckreg_wmma"}
    wanted = factory.get_instances("grouped_gemm", arch="gfx1201", dtype="bf16", backend="wmma")
    keys = {compiler.fingerprint(instance.kernel().source, "gfx1201") for instance in wanted}
    assert {path.name for path in (site / "ckreg/prebuilt").iterdir()} == keys
    assert all(cache.read(site / "ckreg/prebuilt", key) for key in keys)

    code = f"""
sys.path.insert(0, {str(site)!r})
sys.modules["ziglang"] = None
import ckreg, ckreg.testing
from ckreg.cli import browse
assert ckreg.__file__.startswith(sys.path[0])
with ckreg.emulate("gfx1201"):
    ckreg.testing.Trial("bf16").grouped_gemm([(33, 20, 50)])
browse.plugins()
print(ckreg.factory.explain(ckreg.ops.GroupedGemm(m=[1], n=[1], k=[1], dtype="f16"), "gfx1201"))
"""
    printed = run_python(WITHOUT_EDITABLE + code, CKREG_HOME=str(tmp_path / "home"))
    assert printed.count("disabled by FORCE_DISABLE_XDL") == 2
    assert "This build has only DTYPES=bf16" in printed
    assert "0 of " in printed


def test_a_source_folder_that_hides_the_package_says_so():
    code = """
sys.path.insert(0, "")
import ckreg
try:
    ckreg.grouped_gemm([], [])
except ckreg.Error as error:
    print(error)
"""
    assert "A source folder hides an installed ckreg" in run_python(
        WITHOUT_EDITABLE + code, cwd=ROOT
    )
