"""GGUF files, as the gguf package writes them."""

import os
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
import transformers
from find_bad_layer import MODEL
from gguf import GGMLQuantizationType as Type
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from transformers.modeling_gguf_pytorch_utils import load_gguf_checkpoint

import tensorcmp

pytestmark = pytest.mark.usefixtures("in_tmp_path")
# Each has the offsets of its f16 scales.
BLOCKS = {"Q4_0": [0], "Q4_1": [0, 2], "Q5_0": [0], "Q5_1": [0, 2], "Q8_0": [0], "MXFP4": []}
BLOCKS |= {"Q2_K": [80, 82], "Q3_K": [108], "Q4_K": [0, 2], "Q5_K": [0, 2], "Q6_K": [208]}


def write(path, tensors, architecture="test", describe=lambda _: None, **options):
    """A tensor is an array, or its bytes and their type."""
    writer = gguf.GGUFWriter(path, architecture, **options)
    describe(writer)
    for name, tensor in tensors.items():
        data, kind = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, np.ascontiguousarray(data), raw_dtype=kind)
    writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file()
    writer.close()


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("name", [*BLOCKS, "BF16"])
def test_each_type_decodes_to_the_packages_bits(compare, name):
    rng, (elements, size) = np.random.default_rng(0), gguf.GGML_QUANT_SIZES[Type[name]]
    blocks = rng.integers(0, 256, (300 * 768 // elements, size), np.uint8)
    for offset in BLOCKS.get(name, []):
        blocks[:, offset + 1] &= np.where(blocks[:, offset + 1] & 0x7C == 0x7C, 0xBF, 0xFF).astype(
            "u1"
        )
    stored = blocks.reshape(3, 100, -1)
    write("x.gguf", {"w": (stored, Type[name])})
    expected = gguf.dequantize(stored, Type[name])
    assert tensorcmp.load("x.gguf")["w"].numpy().astype("f4").tobytes() == expected.tobytes()
    if name != "BF16":  # A slice starts and ends inside blocks.
        Path("p.toml").write_text("version = 1\n[[actual]]\nfrom = 'w'\nslice = '1:, 7:, 45:700'")
        np.save("w.npy", expected[1:, 7:, 45:700])
        compare("x.gguf", "w.npy", "--policy=p.toml", "--rule=bitwise")


def test_a_real_model_meets_its_safetensors_in_one_command(cli, compare):
    original = hf_hub_download(MODEL, "model.safetensors")
    names, tensors = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, 6), {}
    for name, weight in load_file(original).items():
        if not name.endswith(".attn.bias"):
            weight = weight.T if ".h." in name else weight
            stored = (gguf.quantize(weight, Type.Q8_0), Type.Q8_0) if weight.ndim == 2 else weight
            tensors[names.get_name(name, try_suffixes=(".weight", ".bias"))] = stored
    write("model.gguf", tensors, "gpt2")
    os.mkdir("original"), os.symlink(original, "original/model.safetensors")
    for name in ("config.json", "merges.txt", "vocab.json"):
        os.symlink(hf_hub_download(MODEL, name), f"original/{name}")
    gate = ["--rule=none", "--require=relativeL2<0.02", "--exclude=*.attn.bias"]
    for sides in (["model.gguf", original], ["model.gguf", "original"], [original, "model.gguf"]):
        assert len(compare(*sides, *gate)["summaries"]) == len(tensors) == 76
    assert (
        "only by a prefix; give --rename '^=model/'" in cli("compare", original, "original").stderr
    )


@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3"])
def test_names_and_heads_are_those_that_transformers_reads(compare, architecture):
    """Another reader of GGUF says what the file means."""
    sizes = {"vocab_size": 40, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(architecture, **sizes)
    )
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[architecture.upper()], 2)
    rng = np.random.default_rng(0)
    stored = {
        names.get_name(name, try_suffixes=(".weight", ".bias")): rng.random(
            tuple(weight.shape), "f4"
        )
        for name, weight in model.state_dict().items()
    }

    def describe(writer):
        writer.add_name("small"), writer.add_block_count(2), writer.add_vocab_size(40)
        writer.add_head_count(4), writer.add_head_count_kv(2), writer.add_layer_norm_rms_eps(1e-5)
        writer.add_token_list([f"t{n}" for n in range(40)])

    write("x.gguf", stored, architecture, describe)
    read = load_gguf_checkpoint("x.gguf", return_tensors=True, model_to_load=model)["tensors"]
    assert read.keys() == model.state_dict().keys()
    tensorcmp.save("r.safetensors", read)
    compare("x.gguf", "r.safetensors", "--rule=bitwise")
    assert tensorcmp.compare(read, tensorcmp.load("x.gguf"), rule="bitwise")
    is_moved = not torch.equal(
        read["model.layers.1.self_attn.k_proj.weight"], torch.tensor(stored["blk.1.attn_k.weight"])
    )
    assert is_moved == (architecture == "llama")


def test_split_files_are_one_and_a_models_numbers_count(compare, refusal):
    tensors = {
        f"t{n}": np.full((2, 3), n, dtype) for n, dtype in enumerate(["f2", "f4", "f8", "i1", "i8"])
    }
    os.mkdir("a"), os.mkdir("b")
    for folder, eps in {"a": 1e-5, "b": 1e-3}.items():
        write(
            Path(folder, "m.gguf"),
            tensors,
            "llama",
            lambda w, eps=eps: w.add_layer_norm_rms_eps(eps),
            split_max_tensors=2,
        )
    tensorcmp.save("r.safetensors", tensors)
    assert (
        len(compare("a/m-00001-of-00003.gguf", "r.safetensors", "--rule=bitwise")["summaries"]) == 5
    )
    verdicts = {
        s["name"].split("/")[1]: s["verdict"] for s in compare("a", "b", status=1)["summaries"]
    }
    assert verdicts == dict.fromkeys(tensors, "VERDICT_PASS") | {
        "llama.attention.layer_norm_rms_epsilon": "VERDICT_FAIL"
    }
    assert "name the first" in refusal("inspect", "a/m-00002-of-00003.gguf")
    os.remove("a/m-00003-of-00003.gguf")
    assert "m-00003-of-00003.gguf: No such file" in refusal("compare", "a", "b")


def test_other_types_and_damage_are_named(compare, refusal):
    write(
        "x.gguf",
        {
            "a": (np.zeros((1, 18), "u1"), Type.IQ4_NL),
            "b": np.ones(99, "f4"),
            "c": np.ones(99, "f4"),
        },
    )
    np.savez("r.npz", a=np.ones(32), b=np.ones(99), c=np.ones(99))
    whole = Path("x.gguf").read_bytes()
    Path("x.gguf").write_bytes(whole[:-99])
    a, b, c = compare("x.gguf", "r.npz", status=2)["summaries"]
    assert (
        "its type IQ4_NL is not supported" in a["error"]["message"]
        and b["verdict"] == "VERDICT_PASS"
    )
    assert "truncated" in c["error"]["message"]
    for content, cause in {
        whole[:70]: "header is truncated",
        b"GGUF\0\0\0\3" + whole[8:]: "big-endian",
        b"GGUF\4\0\0\0" + whole[8:]: "version is 4",
        whole[:8] + b"\xff" * 8 + whole[16:]: "limit of 1048576 tensors",
    }.items():
        Path("x.gguf").write_bytes(content)
        assert cause in refusal("compare", "x.gguf", "r.npz")
