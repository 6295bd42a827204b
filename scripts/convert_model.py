"""Converts a sentence-transformers model to int8 ONNX, in a folder that EMBEDDING_MODEL can name.

Run it in an environment of its own: pip install torch transformers onnx onnxruntime
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

# Read when the libraries load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import torch
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from transformers import AutoModel


class Encoder(torch.nn.Module):  # type: ignore[misc]
    """The exporter passes arguments by position, which transformers does not accept."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = AutoModel.from_pretrained(name, attn_implementation="eager")

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=ids, attention_mask=mask).last_hidden_state


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", help="the model's name on Hugging Face")
parser.add_argument("folder", type=Path)
arguments = parser.parse_args()

(arguments.folder / "onnx").mkdir(parents=True, exist_ok=True)
tokenizer = hf_hub_download(arguments.name, "tokenizer.json")
shutil.copyfile(tokenizer, arguments.folder / "tokenizer.json")

ids = torch.ones((1, 8), dtype=torch.int64)
inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
with tempfile.TemporaryDirectory() as scratch:
    unquantized = Path(scratch, "model.onnx")
    torch.onnx.export(
        Encoder(arguments.name).eval(),
        tuple(inputs.values()),
        unquantized,
        input_names=list(inputs),
        output_names=["last_hidden_state"],
        dynamic_axes={name: {1: "tokens"} for name in (*inputs, "last_hidden_state")},
        dynamo=False,
    )
    # Seven bits, because eight can overflow on x86 processors without VNNI.
    quantize_dynamic(
        unquantized,
        arguments.folder / "onnx/model_quantized.onnx",
        per_channel=True,
        reduce_range=True,
    )
