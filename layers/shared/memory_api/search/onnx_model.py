"""A sentence-transformers model in ONNX form, run in this process."""

import os
import zlib
from pathlib import Path

# Its Linux wheels report to Microsoft unless this is set before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

from memory_api.search import english, vectors
from memory_api.search.models import TOKENIZER, Reading, network_in

MOST_TOKENS = 256
# English models have about 30,000 tokens, or 50,000, and multilingual ones over 100,000.
LARGEST_ENGLISH_VOCABULARY = 60_000


class OnnxModel:
    def __init__(self, folder: Path) -> None:
        vocabulary = (folder / TOKENIZER).read_bytes()
        network = network_in(folder).read_bytes()
        self.id = zlib.crc32(network, zlib.crc32(vocabulary)) >> 1
        self._tokenizer = Tokenizer.from_str(vocabulary.decode()).compile()
        self._is_english = self._tokenizer.get_vocab_size() <= LARGEST_ENGLISH_VOCABULARY
        options = onnxruntime.SessionOptions()
        # A function has one core at most.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]

    def reads(self, text: str) -> Reading:
        if not self._is_english or english.seems_english(text, self._tokens_in):
            return "yes"
        return "perhaps" if english.has_latin_words(text) else "no"

    def embed(self, text: str) -> vectors.Vector:
        """One text at a time: in a batch, a quantized model's result depends on the other texts."""
        encoded = self._tokenizer.encode(text, padding=None, truncation=Truncation(MOST_TOKENS))
        ids = np.array([encoded.ids], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        tokens = self._session.run(None, {name: inputs[name] for name in self._inputs})[0]
        return vectors.unit(tokens.reshape(-1, tokens.shape[-1]).mean(axis=0))

    def _tokens_in(self, word: str) -> int:
        return len(self._tokenizer.encode(word, add_special_tokens=False, padding=None))
