"""Experts layers of real models' shapes, as transformers' own modules with random weights."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
import transformers
from transformers.models.gpt_oss.modeling_gpt_oss import GptOssExperts
from transformers.models.mixtral.modeling_mixtral import MixtralExperts
from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeExperts

import ckreg.torch.transformers  # noqa: F401

# name: the module, its configuration, experts, experts a token, hidden, intermediate
MODELS = {
    "qwen3-30b": (Qwen3MoeExperts, transformers.Qwen3MoeConfig, 128, 8, 2048, 768),
    "gpt-oss-20b": (GptOssExperts, transformers.GptOssConfig, 32, 4, 2880, 2880),
    "mixtral-8x7b": (MixtralExperts, transformers.MixtralConfig, 8, 2, 4096, 14336),
}
_ROUTINGS = 8  # Successive calls take other experts, so that no cache holds their weights.
_MOST_GATHERED_BYTES = {"cpu": 2 << 30, "cuda": 16 << 30}
_MOST_ERROR = 2**-6  # of a token's norm: four times the most that one rounding to bf16 can give


class Layer:
    def __init__(self, name: str, device: str) -> None:
        kind, configure, self.experts, self.top_k, self.hidden, intermediate = MODELS[name]
        config = configure(hidden_size=self.hidden, intermediate_size=intermediate)
        config.moe_intermediate_size = intermediate
        config.num_experts = config.num_local_experts = self.experts
        with torch.device("meta"):
            module = kind(config).bfloat16()
        self.name, self.device = name, device
        self.module = module.to_empty(device=device).requires_grad_(False)
        for parameter in self.module.parameters():
            parameter.uniform_(-0.04, 0.04)

    def draw(self, tokens: int) -> None:
        """Hidden states, and routings that favour some experts as those of the moe suite do."""
        generator = torch.Generator().manual_seed(tokens)
        favour = 0.7 * torch.randn(self.experts, generator=generator)
        noise = torch.empty(_ROUTINGS, tokens, self.experts).exponential_(generator=generator)
        scores, ids = (favour - noise.log()).topk(self.top_k)
        weights = scores.softmax(-1).to(self.device, torch.bfloat16)
        self.routings = list(zip(ids.to(self.device), weights, strict=True))
        self.x = torch.randn(tokens, self.hidden, device=self.device, dtype=torch.bfloat16)

    def peers(self) -> list[str]:
        """batched_mm copies an expert's weights for every slot."""
        size = sum(each.nbytes for each in self.module.parameters()) // self.experts
        fits = len(self.x) * self.top_k * size <= _MOST_GATHERED_BYTES[self.device]
        return ["grouped_mm", "eager", *["batched_mm"] * fits]

    def call(self, implementation: str) -> Callable[[], Any]:
        self.module.config._experts_implementation = implementation
        module, x, routings = self.module, self.x, itertools.cycle(self.routings)
        return lambda: module(x, *next(routings))

    def verify(self) -> None:
        """Holds the first and the last token to the module's own gate and weights, in f32."""
        out, (ids, weights) = self.call("ckreg")(), self.routings[0]
        for token in {0, len(out) - 1}:
            slots = zip(ids[token].tolist(), weights[token].tolist(), strict=True)
            exact = sum(weight * self._expert(self.x[token].float(), idx) for idx, weight in slots)
            error = float((out[token] - exact).norm() / exact.norm())
            if not error < _MOST_ERROR:
                raise AssertionError(f"token {token} is off by {error:.2g} of its norm")

    def _expert(self, x: torch.Tensor, idx: int) -> torch.Tensor:
        def linear(row: torch.Tensor, name: str) -> torch.Tensor:
            matrix = getattr(self.module, name)[idx].float()
            y = row @ (matrix if self.module.is_transposed else matrix.T)
            return y + getattr(self.module, f"{name}_bias")[idx] if self.module.has_bias else y

        return linear(self.module._apply_gate(linear(x, "gate_up_proj")), "down_proj")
