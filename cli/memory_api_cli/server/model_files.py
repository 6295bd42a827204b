"""Fetches an ONNX embedding model from Hugging Face, once, into that hub's usual cache."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

# Read when the library loads.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import huggingface_hub
from huggingface_hub import errors

from memory_api import process
from memory_api.config.settings import DEFAULT_MODEL, settings
from memory_api.search.models import NETWORKS, TOKENIZER, is_onnx, network_in

DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
DEFAULT_SHA256 = {
    TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    NETWORKS[0]: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
}


class ModelError(Exception):
    pass


def folder_of(name: str) -> Path:
    """`name` is a folder, or a model's name on the hub. A download shows a progress bar."""
    if (Path(name) / TOKENIZER).exists() and network_in(Path(name)).exists():
        return Path(name).resolve()
    revision = DEFAULT_REVISION if name == DEFAULT_MODEL else None
    try:
        folder = (
            None
            if Path(name).is_dir()
            else (_fetched(name, revision, cached=True) or _fetched(name, revision, cached=False))
        )
    except (OSError, ValueError) as error:
        raise ModelError(f"The model {name} could not be fetched: {error}") from None
    if folder is None:
        raise ModelError(f"{name} has no {TOKENIZER}, or none of {', '.join(NETWORKS)}.")
    for file, expected in DEFAULT_SHA256.items() if revision else ():
        if hashlib.sha256((folder / file).read_bytes()).hexdigest() != expected:
            raise ModelError(f"{folder / file} is not the pinned file. Delete {folder.parents[1]}.")
    return folder


def use_folder() -> None:
    """Off Lambda there is no layer to look in, so EMBEDDING_MODEL must name the model's folder."""
    if settings().agent_api and is_onnx(name := settings().embedding_model):
        try:
            os.environ["EMBEDDING_MODEL"] = str(folder_of(name))
        except ModelError as error:
            fix = "To recall by words alone, set EMBEDDING_MODEL=none."
            raise ModelError(f"{error}\n{fix}") from None
        process.start_afresh()


def _fetched(name: str, revision: str | None, *, cached: bool) -> Path | None:
    find = huggingface_hub.try_to_load_from_cache if cached else huggingface_hub.hf_hub_download
    for network in NETWORKS:
        with suppress(errors.RemoteEntryNotFoundError):
            paths = [find(name, file, revision=revision) for file in (TOKENIZER, network)]
            if all(isinstance(path, str) for path in paths):
                return Path(str(paths[0])).parent
    return None
