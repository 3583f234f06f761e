"""The conformance kit passes a sound instance and fails each planted fault."""

import dataclasses
import itertools
import re

import numpy as np
import pytest
from planted import hip_kernel, kind, multiply, plant, run_command
from support import gpu_arch, needs_gpu

import ckreg
from ckreg import factory
from ckreg.plugin import Mismatch, PlainGemm, Prebuilt, Rule, compile_source
from ckreg.testing import check_instance, check_tile_edges

EMULATED = "check --backend extra --arch gfx942 --emulate"
HIP_FAULTS = {
    "kDropsKTail": "case 0 .*elements are wrong",
    "kPassesRowEnd": "case 0 .*(Fault|outside the output)",
    "kSkipsEmptyK": r"case 0 .*\(K = 0\): 6 of 6 elements are wrong",
    "kAssumesAlignment": r"case 2 \(odd strides and pointers\)",
}


def extra(arch):
    (instance,) = factory.get_instances("grouped_gemm", arch=arch, backend="extra")
    return instance


def test_a_sound_kernel_passes_and_the_place_is_named():
    with plant(kind(hip_kernel())):
        status, printed = run_command(EMULATED)
    assert status == 0
    assert "[1/1] grouped_gemm extra_f32_xxx in the emulator, as gfx942: 5 cases passed" in printed


@pytest.mark.parametrize("fault", HIP_FAULTS)
def test_a_planted_fault_fails_with_a_line_that_reproduces_it(fault):
    with plant(kind(hip_kernel(fault))):
        status, printed = run_command(EMULATED)
        assert status == 1
        assert re.search(HIP_FAULTS[fault], printed)
        status, again = run_command(re.search("^  ckreg (check .*)", printed, re.MULTILINE)[1])
    assert status == 1
    assert re.search(HIP_FAULTS[fault], again)
    assert again.count("  case ") == 1


def test_refusing_an_alignment_is_no_fault():
    def aligned(instance, signature):
        found = min(operand.row_major for operand in signature.operands.values())
        return None if found == 16 else Mismatch(f"{found} bytes", "16")

    with plant(kind(hip_kernel("kAssumesAlignment"), rules=(Rule("alignment", aligned),))):
        status, printed = run_command(EMULATED)
    assert (status, "2 cases passed, 3 refused" in printed) == (0, True)


def test_a_prebuilt_code_object_runs_with_no_compiler(tmp_path, monkeypatch):
    kernel = hip_kernel()
    (path := tmp_path / "planted.hsaco").write_bytes(compile_source(kernel.source, "gfx942"))
    monkeypatch.setattr(ckreg.compiler.hip, "missing", lambda: "it was removed")
    with plant(kind(dataclasses.replace(kernel, source=Prebuilt(path)))), ckreg.emulate("gfx942"):
        check_tile_edges(extra("gfx942"))


def passes_row_end(a, b, *, out):
    multiply(a, b, out=out)
    np.lib.stride_tricks.as_strided(out[0], (1, out[0].shape[1] + 1))[0, -1] = 0


def varies(a, b, *, out, calls=itertools.count()):  # noqa: B008
    multiply(a, b, out=out)
    out[0].view("i4")[0, 0] ^= next(calls) % 2


def drops_options(a, b, *, out, **_):
    multiply(a, b, out=out)


@pytest.mark.parametrize(
    ("planted", "message"),
    [
        (kind(passes_row_end), "memory outside the output was written"),
        (kind(varies), "other bits the second time"),
        (kind(drops_options, options=("bias",)), r"\(bias\).*elements are wrong"),
        (kind(lambda *_, out: 1 / 0), "ZeroDivisionError"),
        (kind(rules=(Rule("never", lambda *_: Mismatch("a call", "none")),)), "Nothing ran.*never"),
    ],
)
def test_the_pytest_helper_fails(planted, message):
    with plant(planted), pytest.raises(AssertionError, match=message):
        check_instance(extra("cpu"))


def test_an_instance_that_says_its_bits_vary_passes_but_is_not_the_default():
    problem = ckreg.ops.GroupedGemm(m=[1], n=[1], k=[1], dtype="f32")
    with plant(kind(varies, repeatable=False)):
        check_instance(extra("cpu"))
        assert factory.select(problem, "cpu").backend == "cpu"
        with factory.pin("extra"):
            assert factory.select(problem, "cpu").backend == "extra"


def test_the_mask_and_the_index_narrow_it():
    line = "check --op grouped_gemm --backend cpu --arch cpu --dtype f64"
    first = factory.get_instances("grouped_gemm", arch="cpu", dtype="f64", backend="cpu")[0]
    status, printed = run_command(f"{line} --instance-index 0 --param-mask 0x6")
    assert status == 0
    assert f"[1/1] grouped_gemm {first.name} on the CPU: 2 cases passed" in printed
    for narrowing in "--instance-index 9999", "--param-mask 0":
        assert "Nothing ran" in run_command(f"{line} {narrowing}")[0]
    assert "such as 0x5" in run_command(f"{line} --param-mask five")[0]


def test_an_nvidia_target_is_not_emulated():
    status, printed = run_command("check --arch sm_87 --op gemm --dtype f64 --emulate")
    assert "Nothing ran" in status
    assert "it needs a real sm_87" in printed


def test_a_broken_plugin_fails_the_command_though_the_rest_passes():
    line = "check --op gemm --arch cpu --dtype f64 --instance-index 0 --param-mask 2"
    with plant(PlainGemm, ops=("gemm",)), pytest.warns(ckreg.PluginWarning):
        status, printed = run_command(line)
    assert status == 1
    assert "1 instances passed, 0 failed" in printed
    assert "Plugin extra is broken" in printed


@needs_gpu
@pytest.mark.parametrize("fault", ["kNone", *HIP_FAULTS])
def test_planted_faults_on_the_gpu(fault):
    pytest.importorskip("torch")
    with plant(kind(hip_kernel(fault))):
        status, printed = run_command(f"check --backend extra --arch {gpu_arch()}")
    assert f"a real {gpu_arch()}" in printed
    assert status == (fault != "kNone")
    assert re.search(HIP_FAULTS.get(fault, "5 cases passed"), printed)


@needs_gpu
def test_work_on_the_wrong_stream_fails():
    torch = pytest.importorskip("torch")

    def on_the_default_stream(a, b, *, out):
        with torch.cuda.stream(torch.cuda.default_stream()):
            multiply(a, b, out=out)

    with plant(kind(on_the_default_stream)), pytest.raises(AssertionError) as caught:
        check_instance(extra(gpu_arch()))
    assert re.findall(r"case \d+ \((.*?)\)", str(caught.value)) == ["repeats"]
