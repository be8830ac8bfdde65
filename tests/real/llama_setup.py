"""A real llama-server with a tiny model, installed under .real/ on first use.

It needs micromamba and the `gguf` and `huggingface_hub` packages. The model is good for checking
protocols, not for measuring gains.
"""

import json
import shutil
import socket
import struct
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import numpy as np
from filelock import FileLock

HOME = Path(__file__).parents[2] / ".real"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_START_SECONDS = 120

Tensors = Iterable[tuple[str, np.ndarray]]

# The model's own template drops tools. This one lists them, and shows a call to each.
_TEMPLATE = r"""
{{- '<|im_start|>system\nAnswer each request by calling one tool.\n' }}
{%- for tool in tools or [] %}
{{- '- ' + tool.function.name + ': ' + tool.function.description + '\n' }}
{%- endfor %}
{{- '<|im_end|>\n' }}
{%- for tool in tools or [] %}
{{- '<|im_start|>user\n' + tool.function.description + '<|im_end|>\n<|im_start|>assistant\n' }}
{{- '<tool_call>\n{"name": "' + tool.function.name + '", "arguments": {}}\n</tool_call>' }}
{{- '<|im_end|>\n' }}
{%- endfor %}
{%- for message in messages %}
{{- '<|im_start|>' + message.role + '\n' + (message.content or '') }}
{%- for call in message.tool_calls or [] %}
{{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' }}
{{- (call.function.arguments | tojson) + '}\n</tool_call>' }}
{%- endfor %}
{{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
{{- '<|im_start|>assistant\n' }}
{%- endif %}
""".strip()


@contextmanager
def llama_server(folder: Path, key: str) -> Iterator[str]:
    """The URL of a server that wants `key`. Its log goes in `folder`."""
    weights = install_model(MODEL, "smollm2-135m", _convert)
    flags = ("--chat-template", _TEMPLATE, "--api-key", key, "--ctx-size", "2048")
    with serve(folder, weights, *flags) as url:
        yield url


@contextmanager
def serve(folder: Path, weights: Path, *flags: str) -> Iterator[str]:
    """The URL of a one-thread server on loopback. Its log goes in `folder`."""
    program = _program()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        *(program, "--model", weights, "--jinja", "--offline", *flags),
        *("--host", "127.0.0.1", "--port", str(port), "--parallel", "1", "--threads", "1"),
    ]
    url, log = f"http://127.0.0.1:{port}", folder / "llama-server.log"
    with log.open("wb") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:
        try:
            _wait(url, server, log)
            yield url
        finally:
            server.kill()


def _wait(url: str, server: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if httpx2.get(f"{url}/health").is_success:
                return
        time.sleep(0.2)
    raise RuntimeError(f"llama-server did not start:\n{log.read_text()[-2000:]}")


def _program() -> Path:
    program = HOME / "llama" / "bin" / "llama-server"
    with FileLock(HOME / "llama.lock"):
        if not program.exists():
            if not shutil.which("micromamba"):
                raise RuntimeError(f"Install micromamba, or put llama-server at {program}.")
            create = ["micromamba", "create", "-y", "-p", HOME / "llama", "-c", "conda-forge"]
            subprocess.run([*create, "llama.cpp=*=cpu*"], check=True)
    return program


def install_model(
    model: str, name: str, convert: Callable[[Path, Path], None], *extra_files: str
) -> Path:
    """The path of `name`.gguf. On first use, `convert(source, target)` makes it from a download."""
    path, source = HOME / f"{name}.gguf", HOME / name
    with FileLock(HOME / f"{name}.lock"):
        if not path.exists():
            from huggingface_hub import hf_hub_download

            for file in ("config.json", "tokenizer.json", "model.safetensors", *extra_files):
                hf_hub_download(model, file, local_dir=source)
            partial = HOME / f"{name}.part"
            convert(source, partial)
            partial.rename(path)
            shutil.rmtree(source)
    return path


def _convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = start_gguf(source, target, config, architecture="llama", pre_tokenizer="smollm")
    finish_gguf(writer, config, read_tensors(source))


def start_gguf(source: Path, target: Path, config, *, architecture: str, pre_tokenizer: str):
    """A writer that holds the tokenizer, and the settings that Llama-like decoders share."""
    import gguf

    writer = gguf.GGUFWriter(target, architecture)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_pre(pre_tokenizer)
    _add_tokenizer(writer, json.loads((source / "tokenizer.json").read_bytes()), config)
    return writer


def finish_gguf(writer, config, tensors: Tensors) -> None:
    """Writes the file, with its matrices in Q8_0. `tensors` are named as in a Llama checkpoint."""
    import gguf

    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    packed = gguf.GGMLQuantizationType.Q8_0
    for name, tensor in tensors:
        if count := heads.get(name.split(".")[-2]):
            # The two formats pair up a head's rotary dimensions differently.
            halves = tensor.reshape(count, 2, -1, tensor.shape[1])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        gguf_name = names.get_name(name, try_suffixes=[".weight"])
        if tensor.ndim == 1:
            writer.add_tensor(gguf_name, tensor)
        else:
            writer.add_tensor(gguf_name, gguf.quantize(tensor, packed), raw_dtype=packed)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer, tokenizer, config) -> None:
    from gguf import TokenType

    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    # Replies leave out control tokens, so a tag such as <tool_call> must not be one.
    added = {
        token["content"]: TokenType.CONTROL if token["special"] else TokenType.USER_DEFINED
        for token in tokenizer["added_tokens"]
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(tokens)
    writer.add_token_types([added.get(token, TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def read_tensors(source: Path) -> Tensors:
    """numpy has no bfloat16, but one is the top half of a float32."""
    path = source / "model.safetensors"
    with path.open("rb") as file:
        (size,) = struct.unpack("<Q", file.read(8))
        header = json.loads(file.read(size))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        assert entry["dtype"] == "BF16", f"{name} is {entry['dtype']}"
        start, end = entry["data_offsets"]
        halves = np.fromfile(path, "<u2", (end - start) // 2, offset=8 + size + start)
        yield name, (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])
