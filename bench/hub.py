"""Finds the folders of pretrained models."""

import os
from pathlib import Path

from huggingface_hub import snapshot_download

from harness import HERE

MODELS = Path(os.environ.get("WEFT_MODEL_FOLDERS", HERE.parent / "build" / "hub"))
SMOL_LM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def folder_of(model: str) -> Path:
    """Takes a folder, or a name on the hub, which is downloaded into MODELS unless it is there."""
    if Path(model).is_dir():
        return Path(model)
    folder = MODELS / Path(model).name
    if not any(folder.glob("*.safetensors")):
        snapshot_download(model, local_dir=folder, allow_patterns=["*.json", "*.safetensors"])
    return folder
