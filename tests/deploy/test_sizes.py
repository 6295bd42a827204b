"""The steps of `sam build` that put a model in its layer, and check each function's size."""

import os
import subprocess
import sys

from memory_api.search.models import LAYER_PACKAGE, NETWORKS, TITAN
from tests.deploy.tools import ROOT, sparse, sparse_model

MB = 1024 * 1024


def script(name, *arguments, **variables):
    command = [sys.executable, ROOT / "scripts" / name, *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def check(build, **megabytes):
    for layer, size in megabytes.items():
        sparse(build / layer / "python/library.so", size * MB)
    return script("check_sizes.py", build)


def test_a_model_that_just_fits_is_copied_and_passes(tmp_path):
    model, layer = sparse_model(tmp_path / "mine", 72 * MB), tmp_path / "ModelLayer"
    assert script("fetch_model.py", layer, EMBEDDING_MODEL=str(model)).returncode == 0
    assert (layer / "python" / LAYER_PACKAGE / "mine" / NETWORKS[0]).exists()
    assert check(tmp_path, SharedLayer=70, McpLayer=27, ModelLayer=80).returncode == 0


def test_a_function_that_is_too_large_is_named_with_its_sizes_and_what_to_do(tmp_path):
    result = check(tmp_path, SharedLayer=70, McpLayer=27, ModelLayer=154)
    assert result.returncode == 1
    assert result.stderr.startswith(
        "McpServerFunction takes 251.0 MB (SharedLayer 70.0, McpLayer 27.0, ModelLayer 154.0,"
    )
    assert TITAN in result.stderr


def test_the_model_is_not_blamed_before_it_is_built(tmp_path):
    result = check(tmp_path, SharedLayer=251)
    assert (result.returncode, TITAN in result.stderr) == (1, False)


def test_a_model_of_any_size_can_be_installed_locally(tmp_path):
    model = sparse_model(tmp_path / "mine", 300 * MB)
    assert script("fetch_model.py", EMBEDDING_MODEL=str(model)).returncode == 0
