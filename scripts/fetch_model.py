"""Fetches the model that EMBEDDING_MODEL names, or the default. Given a layer, copies it there."""

import shutil
import sys
from pathlib import Path

from memory_api.config.settings import settings
from memory_api.search import models
from memory_api_cli.server.model_files import ModelError, folder_of

name, layers = settings().embedding_model, sys.argv[1:]
if not models.is_onnx(name):
    sys.exit()
try:
    source = folder_of(name)
except ModelError as error:
    print(f"{error}\nWithout it, recall is by words alone.", file=sys.stderr)
    # A local stack says so again when it starts. A layer must not be built without it.
    sys.exit(bool(layers))
files = (source / models.TOKENIZER, models.network_in(source))
for layer in layers:
    target = Path(layer, "python", models.LAYER_PACKAGE, Path(name).name)
    for file in files:
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
