"""The step of `sam build` that puts a model in its layer."""

import os
import subprocess
import sys

import pytest

from memory_api.search.models import LAYER_PACKAGE, NETWORKS, TITAN, TOKENIZER
from memory_api_cli.server.model_files import LAMBDA_BYTES, MB, OTHER_LAYERS_BYTES
from tests.deploy.tools import ROOT

LIBRARIES = 80 * MB
ROOM = LAMBDA_BYTES - OTHER_LAYERS_BYTES - LIBRARIES


def sparse(file, size):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    os.truncate(file, size)


@pytest.fixture
def layer(tmp_path):
    sparse(tmp_path / "layer/python/onnxruntime/library.so", LIBRARIES)
    return tmp_path / "layer"


@pytest.fixture
def fetch(tmp_path):
    def run(size, *layers):
        model = tmp_path / "mine"
        sparse(model / TOKENIZER, MB)
        sparse(model / NETWORKS[0], size - MB)
        # It is not copied, so it must not count.
        sparse(model / NETWORKS[1], LAMBDA_BYTES)
        command = [sys.executable, ROOT / "scripts/fetch_model.py", *layers]
        env = os.environ | {"EMBEDDING_MODEL": str(model)}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    return run


def test_a_model_that_just_fits_is_copied(fetch, layer):
    assert fetch(ROOM, layer).returncode == 0
    assert (layer / "python" / LAYER_PACKAGE / "mine" / NETWORKS[0]).exists()


def test_a_larger_one_is_refused_with_the_sizes_and_what_to_do(fetch, layer):
    result = fetch(ROOM + MB, layer)
    assert result.returncode == 1
    assert f"takes {ROOM // MB + 1}.0 MB, and there is room for {ROOM // MB}.0" in result.stderr
    assert TITAN in result.stderr
    assert not (layer / "python" / LAYER_PACKAGE).exists()


def test_a_model_of_any_size_can_be_installed_locally(fetch):
    assert fetch(LAMBDA_BYTES).returncode == 0
