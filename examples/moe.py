"""Runs a small mixture-of-experts model in transformers, before and after changing one line."""

import time

import torch
from transformers import AutoModelForCausalLM, Qwen3MoeConfig

import ckreg.torch.transformers  # noqa: F401  # offers experts_implementation="ckreg"

device = "cuda" if torch.cuda.is_available() else "cpu"
config = Qwen3MoeConfig(
    vocab_size=512,
    hidden_size=512,
    moe_intermediate_size=512,
    num_experts=32,
    num_experts_per_tok=8,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=1,
    head_dim=64,
)
torch.manual_seed(0)
model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).to(device).eval()
tokens = torch.randint(config.vocab_size, (1, 128), device=device)


@torch.inference_mode()
def timed_logits() -> tuple[torch.Tensor, float]:
    times = []
    for _ in range(5):  # The first may compile a kernel.
        start = time.perf_counter()
        logits = model(tokens).logits.float().cpu()  # which waits for the device
        times.append(time.perf_counter() - start)
    return logits, 1e3 * min(times)


logits, before = timed_logits()
print(f"before ({model.get_experts_implementation()['']}): {before:.1f} ms on {device}")

model.set_experts_implementation("ckreg")

new_logits, after = timed_logits()
print(f"after (ckreg): {after:.1f} ms, {before / after:.1f} times as fast")
print(f"the logits differ by {(new_logits - logits).norm() / logits.norm():.1%} of their norm")
