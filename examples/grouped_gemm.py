"""Lists and filters instances, shows a refusal, and runs a verified grouped GEMM."""

import importlib.util
from collections import Counter

import numpy as np

import ckreg
from ckreg import factory, ops
from ckreg.testing import HOST, Torch, assert_product

M, N, K = [167, 0, 9], [96, 64, 130], [72, 40, 131]
problem = ops.GroupedGemm(m=M, n=N, k=K, dtype="f16", layout="RCR")

# Browsing needs no GPU and compiles nothing.
everything = factory.get_instances("grouped_gemm")
print("Instances:", dict(Counter(instance.backend for instance in everything)))
print("For gfx942, f16 and RCR:")
for instance in factory.get_instances("grouped_gemm", arch="gfx942", dtype="f16", layout="RCR"):
    print("   ", instance.name)

# A refusal names the rule, the value found and the value needed.
for instance in factory.get_instances("grouped_gemm", arch="sm_90", dtype="f16", layout="RCR")[:1]:
    print(
        f"On sm_90, {instance.name} refuses:\n   ", instance.is_supported_argument(problem).reason
    )

rng = np.random.default_rng(0)
a = [rng.standard_normal((m, k)).astype(np.float16) for m, k in zip(M, K, strict=True)]
weights = [rng.standard_normal((n, k)).astype(np.float16) for n, k in zip(N, K, strict=True)]


def run(where: str, arch: str, memory: Torch | None = None) -> None:
    arrays = memory or HOST
    results = ckreg.grouped_gemm(
        [arrays.upload(x) for x in a], [arrays.upload(w).T for w in weights]
    )
    for left, w, result in zip(a, weights, results, strict=True):
        assert_product(left, w.T, arrays.download(result))
    print(f"{where} {arch}: {factory.select(problem, arch).name} matches the float64 reference")


def torch_has_gpu() -> bool:
    if importlib.util.find_spec("torch") is None:
        return False
    import torch

    return torch.cuda.is_available()


# The arrays decide the device, and it takes PyTorch or CuPy to put them on a GPU.
local = factory.select(problem).arch
if local != "cpu" and torch_has_gpu():
    run("Local", local, Torch("cuda"))
else:
    run("Local", "cpu")

for arch in ("gfx942", "gfx1201"):
    with ckreg.emulate(arch):
        run("Emulated", arch)
