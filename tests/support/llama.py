"""A real OpenAI-compatible server: llama.cpp's, with SmolLM2."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from harness.core.cache import Cache
from harness.models.weights import find_weights

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_INSTALLED = Path(sys.prefix, "llama", "bin", "llama-server")  # By `make llama`.
PROGRAM = os.environ.get("LLAMA_SERVER") or shutil.which(_INSTALLED) or shutil.which("llama-server")


def write_gguf(path):
    """llama.cpp reads only its own format."""
    import gguf
    from safetensors.torch import load_file

    with closing(Cache()) as cache:
        weights = find_weights(MODEL, None, cache)
    config, words = weights.config, json.loads((weights.folder / "tokenizer.json").read_bytes())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    tokens = sorted(words["model"]["vocab"], key=words["model"]["vocab"].get)
    special = {token["content"] for token in words["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in words["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((weights.folder / "tokenizer_config.json").read_bytes())["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(weights.folder / "model.safetensors").items():
        if count := heads.get(name.split(".")[-2]):  # Rotary positions pair neighbours here, and halves there.
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), tensor.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def llama_server(folder, context=2048):
    """Gives the server's address."""
    write_gguf(model := folder / "smollm2.gguf")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    threads = os.environ.get("OMP_NUM_THREADS") or os.cpu_count()
    options = f"--host 127.0.0.1 --port {port} --ctx-size {context} --parallel 1 --threads {threads} --cache-ram 0"
    with (folder / "server.log").open("w") as log:
        process = subprocess.Popen([PROGRAM, "--model", model, *options.split()], stdout=log, stderr=log)
    try:
        while not _answers(f"http://127.0.0.1:{port}/health"):
            if process.poll() is not None:
                raise RuntimeError((folder / "server.log").read_text()[-2000:])
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()
        model.unlink()


def _answers(address):
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=5):
        return True
    return False
