"""Hatch's build hook: records in a wheel or a source archive which commit it was built from."""

import json
import runpy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

CONFIG = "layers/shared/memory_api/config"


class StampHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        provenance = runpy.run_path(f"{self.root}/{CONFIG}/provenance.py")
        # An editable install follows its checkout, and a source archive already has its stamp.
        if version == "editable" or provenance["STAMP"].exists():
            return
        # Held until the build ends. A stamp left in the checkout would outlive its commit.
        self.scratch = TemporaryDirectory()
        stamp = Path(self.scratch.name, provenance["STAMP"].name)
        stamp.write_text(json.dumps(provenance["build"]()))
        build_data["force_include"][str(stamp)] = f"{CONFIG}/{stamp.name}"
