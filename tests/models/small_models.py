"""Small mixture-of-experts models with random weights."""

import pytest
from models.torch_support import torch

transformers = pytest.importorskip("transformers")

_COMMON = {
    "vocab_size": 64,
    "hidden_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "num_experts_per_tok": 2,
    "pad_token_id": None,
}
MODELS = {
    "mixtral": ("mixtral", {"intermediate_size": 72, "num_local_experts": 4}),
    "qwen3-moe": ("qwen3_moe", {"moe_intermediate_size": 24, "num_experts": 16, "head_dim": 8}),
    "deepseek-v3": (
        "deepseek_v3",
        {"moe_intermediate_size": 40, "n_routed_experts": 8, "first_k_dense_replace": 0}
        | {"n_group": 2, "topk_group": 1, "q_lora_rank": 16, "kv_lora_rank": 16}
        | {"qk_rope_head_dim": 8, "qk_nope_head_dim": 8, "v_head_dim": 8},
    ),
    "gpt-oss": ("gpt_oss", {"intermediate_size": 56, "num_local_experts": 6, "head_dim": 8}),
}


def small_model(name, device, dtype=torch.float32):
    torch.manual_seed(0)
    kind, sizes = MODELS[name]
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(kind, **_COMMON, **sizes),
        experts_implementation="ckreg",
        attn_implementation="eager",
    )
    for label, parameter in model.named_parameters():
        if "norm" not in label:  # Large enough for the experts and their biases to matter.
            parameter.data.normal_(std=0.15)
    for layer in model.model.layers if name == "gpt-oss" else ():
        layer.mlp.experts.limit = 1.25  # so that it bites
    return model.to(device, dtype)


def experts_of(model):
    return model.model.layers[0].mlp.experts


def routed(module, tokens, remote=False):
    """The arguments of an experts module. Remote slots have NaN weights."""
    like = module.down_proj
    x = torch.randn(tokens, like.shape[2 if module.is_transposed else 1]).to(like)
    ids, weights = torch.randint(module.num_experts, (tokens, 3)), torch.rand(tokens, 3) + 0.1
    if remote:
        ids[::2, 1], ids[1::3, 2] = module.num_experts, -1
        weights[::2, 1] = weights[1::3, 2] = torch.nan
    return x, ids.to(like.device), weights.to(like)
