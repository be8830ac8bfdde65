"""A real llama-server with a small model trained to call tools, installed under .real/.

It needs what llama_setup.py needs.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tests.real.llama_setup import (
    Tensors,
    finish_gguf,
    install_model,
    read_tensors,
    serve,
    start_gguf,
)

MODEL = "ibm-granite/granite-4.0-350m"
SYSTEM = (
    "You are an IT helpdesk router. Always answer with exactly one tool call. Never reply in "
    "text, never apologize and never ask a question. Guess any missing argument."
)
"""For the helpdesk example. Without it the model answers more requests in prose."""

_TEMPLATE_FILE = "chat_template.jinja"
# conda-forge's build uses nothing newer than SSE3, so flash attention and 16-bit floats are slow.
_FOR_SPEED = ("--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32")


@contextmanager
def granite_server(folder: Path) -> Iterator[str]:
    """The URL, without /v1, of a server that wants no key. Its log goes in `folder`."""
    weights = install_model(MODEL, "granite-4.0-350m", _convert, _TEMPLATE_FILE)
    cache = ("--ctx-size", "8192", "--cache-prompt", "--cache-ram", "2048")
    with serve(folder, weights, *cache, *_FOR_SPEED) as url:
        yield url


def _convert(source: Path, target: Path) -> None:
    """The checkpoint's class allows Mamba layers and experts, but this model has neither."""
    config = json.loads((source / "config.json").read_bytes())
    writer = start_gguf(source, target, config, architecture="granite", pre_tokenizer="dbrx")
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])
    writer.add_chat_template((source / _TEMPLATE_FILE).read_text())
    finish_gguf(writer, config, _as_llama(read_tensors(source)))


def _as_llama(tensors: Tensors) -> Tensors:
    """Granite keeps a layer's gate and up projections in one matrix."""
    for name, tensor in tensors:
        if "shared_mlp.input_linear" in name:
            for part, half in zip(("gate_proj", "up_proj"), np.split(tensor, 2), strict=True):
                yield name.replace("shared_mlp.input_linear", f"mlp.{part}"), half
        else:
            yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), tensor
