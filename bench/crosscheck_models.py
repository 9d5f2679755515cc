"""Compares weft's models with transformers in f32: real ones, and small random ones.

The real ones are downloaded into build/hub, or into the folder that WEFT_MODEL_FOLDERS names.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers as tf
from safetensors.torch import load_file, save_file

from harness import PROGRAMS, print_header, print_row
from hub import SMOL_LM, folder_of

Tensors = dict[str, torch.Tensor]
# What export_models is to run, its inputs, and the results that transformers has.
Case = tuple[str, Tensors, Tensors]

TOLERANCE, NEW_TOKENS = 1e-3, 64
# Resizing rounds to 8 bits after each axis, and libraries differ in the last. This is two of those
# steps, after ImageNet's normalization.
PIXEL_TOLERANCE = 2.01 / 255 / 0.224
PROMPT = (
    "The lighthouse keeper counted 214 steps every evening. One night in March, with the wind "
    "rising and the café in the village already shut, he reached the top and found that"
)
SENTENCES = ["A short one.", PROMPT, "Où est la gare ? 東京"]


def greedy(model: Any, ids: torch.Tensor, end: int | None = None) -> torch.Tensor:
    """Without the folder's own penalties and end tokens."""
    model.generation_config = tf.GenerationConfig(max_new_tokens=NEW_TOKENS, eos_token_id=end)
    tokens = model.generate(ids, attention_mask=torch.ones_like(ids))[0, ids.shape[1] :]
    return tokens[:-1] if tokens[-1].item() == end else tokens


def language(folder: Path) -> Case:
    model = tf.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    ids = torch.randint(model.config.vocab_size, (1, 45))
    if (folder / "tokenizer.json").exists():
        ids = tf.AutoTokenizer.from_pretrained(folder)(PROMPT, return_tensors="pt").input_ids
    logits = model(ids).logits
    want = {"logits": logits, "cached logits": logits[0, -1], "greedy tokens": greedy(model, ids)}
    return "language", {"ids": ids, "count": torch.tensor(NEW_TOKENS)}, want


def chat(folder: Path) -> Case:
    model = tf.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer = tf.AutoTokenizer.from_pretrained(folder)
    inputs, messages = {"count": torch.tensor(NEW_TOKENS)}, []
    for turn, text in {"first": "What is the capital of France?", "second": "And Peru's?"}.items():
        inputs[turn] = torch.tensor(list(text.encode()), dtype=torch.uint8)
        messages.append({"role": "user", "content": text})
        ids = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        ).input_ids
        reply = greedy(model, ids, tokenizer.eos_token_id)
        messages.append({"role": "assistant", "content": tokenizer.decode(reply)})
    return "chat", inputs, {"conversation": torch.cat([ids[0], reply])}


def encoder(kind: str, folder: Path) -> Case:
    tokenizer = tf.AutoTokenizer.from_pretrained(folder)
    options = {"padding": True, "return_token_type_ids": True, "return_tensors": "pt"}
    inputs = dict(tokenizer(SENTENCES, SENTENCES[::-1], **options))
    states = tf.AutoModel.from_pretrained(folder)(**inputs).last_hidden_state
    total = (states * inputs["attention_mask"][..., None]).sum(1)
    want = states if kind == "states" else torch.nn.functional.normalize(total)
    return kind, inputs, {kind: want}


def text_classifier(folder: Path) -> Case:
    model = tf.AutoModelForSequenceClassification.from_pretrained(folder)
    inputs = {
        "input_ids": torch.randint(model.config.vocab_size, (3, 20)),
        "attention_mask": (torch.arange(20) < torch.tensor([[20], [7], [1]])).long(),
        "token_type_ids": torch.randint(2, (3, 20)),
    }
    return "classes", inputs, {"classes": model(**inputs).logits}


def image_classifier(folder: Path) -> Case:
    model = tf.AutoModelForImageClassification.from_pretrained(folder)
    coarse = torch.nn.functional.interpolate(torch.rand(1, 3, 9, 9), (375, 501), mode="bilinear")
    picture = (coarse[0] * 200 + torch.rand(3, 375, 501) * 55).byte()
    processor = tf.AutoImageProcessor.from_pretrained(folder)
    pixels = processor(picture, return_tensors="pt").pixel_values
    inputs = {"picture": picture.permute(1, 2, 0), "pixels": pixels}
    return model.config.model_type, inputs, {"pixels": pixels[0], "logits": model(pixels).logits}


REAL: dict[str, tuple[str, Callable[[Path], Case]]] = {
    "smollm2": (SMOL_LM, language),
    "smollm2-chat": (SMOL_LM, chat),
    "gpt2": ("openai-community/gpt2", language),
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", partial(encoder, "sentences")),
    "bert": ("google-bert/bert-base-cased", partial(encoder, "states")),
    "vit": ("google/vit-base-patch16-224", image_classifier),
    "resnet": ("microsoft/resnet-50", image_classifier),
}

SMALL = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
TEXT = SMALL | {"vocab_size": 300, "intermediate_size": 96, "max_position_embeddings": 512}
DECODER = TEXT | {"num_key_value_heads": 2, "pad_token_id": 0, "eos_token_id": 1}
LLAMA3 = {"rope_type": "llama3", "rope_theta": 5e5, "factor": 8.0, "low_freq_factor": 1.0}
LLAMA3 |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 64}
FACTORS = [1.0, 1.1, 1.3, 1.7, 2.0, 3.0]
LONGROPE = {"rope_type": "longrope", "short_factor": FACTORS, "long_factor": FACTORS[::-1]}
LINEAR = {"rope_type": "linear", "rope_theta": 1e4, "factor": 2.0}
WINDOW = {"use_sliding_window": True, "sliding_window": 20, "max_window_layers": 1}
STAGES = {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [2, 1]}

RANDOM: dict[str, tuple[str, dict[str, Any]]] = {
    "llama3-rope": ("llama", DECODER | {"rope_parameters": LLAMA3, "head_dim": 32}),
    "llama3-rope-v4": ("llama", DECODER | {"rope_parameters": LLAMA3}),
    "llama-biases": (
        "llama",
        DECODER | {"rope_parameters": LINEAR, "attention_bias": True, "mlp_bias": True},
    ),
    "qwen2": ("qwen2", DECODER | {"tie_word_embeddings": True}),
    "qwen2-window": ("qwen2", DECODER | WINDOW),
    "qwen2-window-v4": ("qwen2", DECODER | WINDOW),
    "gemma": ("gemma", DECODER | {"head_dim": 32, "num_key_value_heads": 1}),
    "gemma-v4": ("gemma", DECODER | {"head_dim": 16, "tie_word_embeddings": False}),
    "phi3-window": ("phi3", DECODER | {"sliding_window": 20}),
    "phi3-longrope": (
        "phi3",
        DECODER
        | {"rope_parameters": LONGROPE, "partial_rotary_factor": 0.75}
        | {"original_max_position_embeddings": 128},
    ),
    "gpt2-untied": ("gpt2", SMALL | {"vocab_size": 300, "tie_word_embeddings": False}),
    "bert-classifier": ("bert", TEXT | {"num_labels": 3}),
    "vit-no-biases": ("vit", SMALL | {"intermediate_size": 96, "qkv_bias": False}),
    "resnet-basic": ("resnet", STAGES | {"layer_type": "basic", "downsample_in_first_stage": True}),
    "resnet-v1": ("resnet", STAGES | {"downsample_in_bottleneck": True}),
}


def respell_as_version_4(path: Path) -> None:
    config = json.loads(path.read_text())
    rope = config.pop("rope_parameters")
    config["rope_theta"] = rope.pop("rope_theta")
    config["rope_scaling"] = None if rope["rope_type"] == "default" else rope
    config.pop("layer_types", None)
    if config["model_type"] == "gemma":
        config["hidden_act"] = "gelu"
    path.write_text(json.dumps(config))


def write_random(name: str, folder: Path) -> Case:
    """In shards, and with no weight left at 0 or 1, which would hide a mistake."""
    kind, settings = RANDOM[name]
    auto, run = {
        "bert": (tf.AutoModelForSequenceClassification, text_classifier),
        "vit": (tf.AutoModelForImageClassification, image_classifier),
        "resnet": (tf.AutoModelForImageClassification, image_classifier),
    }.get(kind, (tf.AutoModelForCausalLM, language))
    model = auto.from_config(tf.AutoConfig.for_model(kind, **json.loads(json.dumps(settings))))
    for weight in model.parameters():
        weight += torch.randn_like(weight) * 0.15
    model.save_pretrained(folder, max_shard_size="150KB")
    if run is image_classifier:
        processor = tf.ViTImageProcessor() if kind == "vit" else tf.ConvNextImageProcessor()
        processor.save_pretrained(folder)
    if name.endswith("-v4"):
        respell_as_version_4(folder / "config.json")
    return run(folder)


def compare(name: str, result: str, got: torch.Tensor, want: torch.Tensor) -> bool:
    if got.shape != want.shape:
        passed, remark = False, f"{list(got.shape)}, not {list(want.shape)}"
    elif want.is_floating_point():
        error = (got - want).abs().max().item()
        passed = error <= (PIXEL_TOLERANCE if result == "pixels" else TOLERANCE)
        remark = f"{error:.1e}, of values up to {want.abs().max():.1f}"
    else:
        passed = torch.equal(got, want)
        remark = f"{(got != want).sum()} of {len(want)}, with {len(want.unique())} distinct"
    print_row([name, result, remark, "ok" if passed else "FAIL"])
    return bool(passed)


def check(name: str, scratch: Path) -> bool:
    torch.manual_seed(0)
    folder = folder_of(REAL[name][0]) if name in REAL else scratch / name
    kind, inputs, want = REAL[name][1](folder) if name in REAL else write_random(name, folder)
    files = scratch / "inputs.safetensors", scratch / "results.safetensors"
    save_file({key: value.contiguous() for key, value in inputs.items()}, files[0])
    if subprocess.call([PROGRAMS / "export_models", kind, folder, *files]) != 0:
        print_row([name, "", "weft stopped", "FAIL"])
        return False
    got = load_file(files[1])
    passed = [compare(name, result, got[result], want[result]) for result in want]
    return all(passed)


def main() -> int:
    known = [*REAL, *RANDOM]
    parser = argparse.ArgumentParser(prog="scripts/crosscheck-models", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(known)}; all by default")
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"unknown models: {', '.join(unknown)}")
    tf.logging.set_verbosity_error()
    tf.logging.disable_progress_bar()
    print_header(["Model", "Result", "Largest difference, or tokens that differ", ""])
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        passed = [check(name, Path(scratch)) for name in names]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
