"""The embedding model that `EMBEDDING_MODEL` names. It is loaded at its first use."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from memory_api import telemetry
from memory_api.config.settings import settings
from memory_api.process import once_per_process

if TYPE_CHECKING:
    from memory_api.search.vectors import Vector

NO_MODEL = "none"
TITAN = "amazon.titan-embed-text-v2:0"
# Where `sam build` puts a model, under the last part of its name.
LAYER_PACKAGE = "memory_api_models"
# A model's folder has its tokenizer, and the first of these is its network.
TOKENIZER = "tokenizer.json"
NETWORKS: Sequence[str] = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
Reading = Literal["yes", "perhaps", "no"]


class Model(Protocol):
    # From a hash of all that decides its vectors. It fits PostgreSQL's integer.
    id: int

    def reads(self, text: str) -> Reading:
        """Whether its vector for this text would mean anything."""

    def embed(self, text: str) -> "Vector": ...


class EmbeddingFailed(Exception):
    """It has been logged already."""


def failed(error: Exception) -> EmbeddingFailed:
    fields = {"error": telemetry.describe(error)}
    telemetry.report("embedding failed", fields, {"EmbeddingFailures": 1})
    return EmbeddingFailed()


def in_doubt(model_id: int) -> int:
    """What a vector is stored under if its text may be in a language that the model cannot read."""
    return -model_id - 1


def is_onnx(name: str) -> bool:
    return name.lower() not in (NO_MODEL, TITAN)


def network_in(folder: Path) -> Path:
    return next(filter(Path.exists, map(folder.joinpath, NETWORKS)), folder / NETWORKS[-1])


def model() -> Model | None:
    """Raises `EmbeddingFailed` if it could not be loaded."""
    loaded = _loaded()
    if isinstance(loaded, EmbeddingFailed):
        raise EmbeddingFailed
    return loaded


@once_per_process
def _loaded() -> Model | EmbeddingFailed | None:
    """Only a wrong setting or layer fails this, so it is not tried again."""
    name = settings().embedding_model
    try:
        if is_onnx(name):
            from memory_api.search.onnx_model import OnnxModel

            return OnnxModel(_folder_of(name))
        if name.lower() == TITAN:
            from memory_api.search.bedrock_model import BedrockModel

            return BedrockModel(TITAN)
    except Exception as error:  # noqa: BLE001 - no failure of a model may fail a request
        return failed(error)
    return None


def _folder_of(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    return Path(import_module(LAYER_PACKAGE).__path__[0], Path(name).name)


def embed(using: Model, text: str) -> "Vector":
    try:
        return using.embed(text)
    except Exception as error:  # noqa: BLE001 - as above
        raise failed(error) from None
