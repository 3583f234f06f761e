"""Listing, refusing and ranking the cpu instances."""

import ctypes
import itertools
import platform

import pytest
from ckreg_cpu import processor
from cpu.harness import CATALOGUE, run_fresh

from ckreg import factory, ops

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the AVX instances")
AVX2 = "sse2 avx2 fma f16c"
AVX512 = AVX2 + " avx512f avx512bw avx512dq avx512vl"


@pytest.fixture
def pretend_flags(tmp_path, monkeypatch):
    def pretend(flags):
        monkeypatch.setattr(processor, "CPUINFO", tmp_path / "cpuinfo")
        if flags is not None:
            processor.CPUINFO.write_text(f"processor\t: 0\nflags\t\t: {flags}\nbugs\t\t: none\n")
        processor.features.cache_clear()

    yield pretend
    processor.features.cache_clear()


def test_the_library_exports_every_instance():
    kernels = [instance.kernel() for instance in CATALOGUE]
    library = ctypes.CDLL(str(kernels[0].library))
    assert [kernel.symbol for kernel in kernels if not hasattr(library, kernel.symbol)] == []


def test_only_a_call_loads_the_library():
    code = """
        def is_loaded():
            return "ckreg_cpu_kernels" in open("/proc/self/maps").read()

        ckreg.factory.get_instances("grouped_gemm", arch="cpu")
        ckreg.factory.select(ckreg.ops.GroupedGemm(m=[1], n=[1], k=[1], dtype="f32"), arch="cpu")
        print(is_loaded())
        ckreg.grouped_gemm([np.ones((1, 1))], [np.ones((1, 1))])
        print(is_loaded())
        """
    assert run_fresh(code) == ["False", "True"]


@x86_only
def test_a_refusal_names_the_missing_features(pretend_flags):
    pretend_flags(AVX2 + " avx512f avx512dq")
    instance = next(instance for instance in CATALOGUE if instance.params.isa == "avx512")
    problem = ops.GroupedGemm(m=[1], n=[1], k=[1], dtype=instance.dtype)
    assert instance.is_supported_argument(problem).reason.startswith(
        "instruction set: found a processor without avx512bw, avx512vl, needs one with avx512f"
    )


@x86_only
@pytest.mark.parametrize(
    ("flags", "isa"),
    [(AVX512, "avx512"), (AVX2, "avx2"), ("sse2 avx2 fma", "portable"), (None, "portable")],
)
def test_the_choice_has_the_best_instruction_set_and_suits_a_mix(pretend_flags, flags, isa):
    pretend_flags(flags)
    sizes = itertools.product([1, 12, 16, 48, 400, 8192], [1, 64, 4096], [0, 8, 4096])
    for (m, n, k), dtype in itertools.product(sizes, ["bf16", "f64"]):
        best = factory.select(ops.GroupedGemm(m=[m], n=[n], k=[k], dtype=dtype), arch="cpu")
        assert (best.params.isa, best.params.stream_m) == (isa, 12), (m, n, k, dtype)
