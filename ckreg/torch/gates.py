"""The gates of transformers that `ckreg.moe` computes, as its options."""

from collections.abc import Callable
from typing import Any

import torch
from transformers import activations

Options = dict[str, Any]

_ACTIVATIONS: dict[object, Options] = {
    activations.SiLUActivation: {},
    torch.nn.SiLU: {},
    torch.nn.ReLU: {"activation": "relu"},
    activations.GELUActivation: {"activation": "gelu"},
    activations.GELUTanh: {"activation": "fastgelu"},
    activations.NewGELUActivation: {"activation": "fastgelu"},
    activations.FastGELUActivation: {"activation": "fastgelu"},
    activations.AccurateGELUActivation: {"activation": "fastgelu"},
    activations.QuickGELUActivation: {"slope": 1.702},
}


def _activation(module: Any, **more: float) -> Options | None:
    function = module.act_fn
    if function is torch.nn.functional.silu:
        return more
    known = _ACTIVATIONS.get(type(function))  # not a subclass, which may be anything
    if known is None or function._forward_hooks or function._forward_pre_hooks:
        return None
    return None if "forward" in function.__dict__ else {**known, **more}


def _shifted(limit: float, slope: float, interleaved: bool = False) -> Options:
    return {"interleaved": interleaved, "limit": limit, "slope": slope, "shift": 1.0}


# By where each is defined within transformers. Names spare importing every model.
GATES: dict[tuple[str, str], Callable[[Any], Options | None]] = {
    ("transformers.integrations.moe", "_default_apply_gate"): _activation,
    **{
        (f"transformers.models.{model}.modeling_{model}", f"{owner}._apply_gate"): options
        for model, owner, options in [
            ("gpt_oss", "GptOssExperts", lambda m: _shifted(m.limit, m.alpha, interleaved=True)),
            (
                "openai_privacy_filter",
                "OpenAIPrivacyFilterExperts",
                lambda m: _shifted(m.limit, m.alpha),
            ),
            (
                "minimax_m3_vl",
                "MiniMaxM3VLExperts",
                lambda m: _shifted(m.swiglu_limit, m.swiglu_alpha),
            ),
            ("deepseek_v4", "DeepseekV4Experts", lambda m: _activation(m, limit=m.limit)),
            ("hy_v4", "HYV4Experts", lambda m: {"limit": m.swiglu_limit}),
            ("glm5_next", "Glm5NextTextExperts", lambda m: {"limit": m.swiglu_limit}),
        ]
    },
}


def options_of(module: Any) -> Options | None:
    """None unless the module's gate is known to be the same maths."""
    if not module.has_gate or "_apply_gate" in module.__dict__:
        return None
    gate = type(module)._apply_gate
    # A wrapper takes the name of the function that it wraps.
    if hasattr(gate, "__wrapped__") or not hasattr(gate, "__qualname__"):
        return None
    known = GATES.get((gate.__module__, gate.__qualname__))
    return None if known is None else known(module)
