"""Fails if a function and its layers, unzipped, are larger than Lambda allows.

SAM runs nothing after a build, so this runs after each layer. The last one finds them all.
"""

import sys
from pathlib import Path

import yaml

from memory_api.search.models import TITAN

ROOT = Path(__file__).resolve().parents[1]
MB = 1024 * 1024
LAMBDA_MB = 250


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / MB


def parts_of_functions(build: Path) -> dict[str, dict[str, float]]:
    """The size of each function's code and of each of its layers."""
    # This loader reads `!Ref Layer` as the layer's name.
    template = yaml.load((ROOT / "template.yaml").read_text(), yaml.BaseLoader)
    layers = {folder.name: megabytes(folder) for folder in build.glob("*Layer")}
    functions = {}
    for name, resource in template["Resources"].items():
        if resource["Type"] == "AWS::Serverless::Function":
            own = resource["Properties"]
            used = template["Globals"]["Function"]["Layers"] + own.get("Layers", [])
            functions[name] = {layer: layers[layer] for layer in used if layer in layers}
            functions[name]["its code"] = megabytes(ROOT / own["CodeUri"])
    return functions


def main(build: Path) -> None:
    name, parts = max(parts_of_functions(build).items(), key=lambda each: sum(each[1].values()))
    if (total := sum(parts.values())) > LAMBDA_MB:
        shares = ", ".join(f"{part} {size:.1f}" for part, size in parts.items())
        message = f"{name} takes {total:.1f} MB ({shares}), and Lambda allows {LAMBDA_MB}."
        if "ModelLayer" in parts:
            message += (
                f"\nSet EMBEDDING_MODEL to a smaller or quantized model, or to {TITAN},"
                " which runs on Bedrock and reads many languages."
            )
        sys.exit(message)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
