"""Each function and form of the GEMM family beside its best peer, on the GPU or the CPU."""

import argparse

import cpu
import family_cases
import gpu_timing
import report
import torch

# Both sides round, a peer several times over, and this is two roundings to bf16.
_MOST_DIFFERENCE = 2**-7


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=("cuda", "cpu"))
    parser.add_argument("--size", type=int, help="the side of a large product; a multiple of 256")
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    time = gpu_timing.in_graph if on_gpu else cpu.milliseconds
    torch.manual_seed(0)
    table = report.Table(f"GEMM family on {options.device}, {'us' if on_gpu else 'ms'}")
    for row in family_cases.rows(options.device, options.size or (4096 if on_gpu else 1536)):
        ours, theirs = (
            call().to(torch.complex64) for call in (row.ours, next(iter(row.peers.values())))
        )
        if not (ours - theirs).norm() <= _MOST_DIFFERENCE * theirs.norm():
            raise AssertionError(f"{row.name} differs from its peer")
        best, name = min((time(call), name) for name, call in row.peers.items())
        table.add(row.name, time(row.ours), {"best peer": best}, peer=name)
    table.finish()


if __name__ == "__main__":
    main()
