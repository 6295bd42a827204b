"""Builds a Lambda layer: pinned wheels for one architecture, our code, and bytecode."""

import argparse
import compileall
import json
import py_compile
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
REQUIREMENTS = {"shared": "layer.txt", "mcp": "mcp.txt", "model": "model.txt"}
# Lambda has glibc 2.34. Asking for manylinux2014 would find no current psycopg.
PLATFORMS = {"arm64": "aarch64-manylinux_2_34", "x86_64": "x86_64-manylinux_2_34"}
AWS_SERVICES = {"secretsmanager", "bedrock-runtime", "rds", "apigatewaymanagementapi", "lambda"}
# Never loaded, and a function's layers must fit 250 MB together.
UNUSED_BY_THE_MODEL = (
    "numpy/**/tests/", "numpy/f2py/", "numpy/_core/include/", "onnxruntime/capi/libonnxruntime.so*",
    "onnxruntime/quantization/", "onnxruntime/tools/", "onnxruntime/transformers/",
)  # fmt: skip


def install_wheels(layer: str, architecture: str, packages: Path) -> None:
    options = {
        "--python": sys.executable,
        "--python-platform": PLATFORMS[architecture],
        "--only-binary": ":all:",
        "--link-mode": "copy",
        "--target": packages,
        "--requirements": ROOT / "requirements" / REQUIREMENTS[layer],
    }
    arguments = [f"{name}={value}" for name, value in options.items()]
    uv = ROOT / ".venv/bin/uv"
    subprocess.run([uv, "pip", "install", "--quiet", "--no-deps", *arguments], check=True)
    # Their first lines name this machine's Python.
    shutil.rmtree(packages / "bin", ignore_errors=True)


def drop_unused_aws_services(packages: Path) -> None:
    for service in (*packages.glob("botocore/data/*/"), *packages.glob("boto3/data/*/")):
        if service.name not in AWS_SERVICES:
            shutil.rmtree(service)
    # Every cold start parses this file, which is over a megabyte with all of them.
    file = packages / "botocore/data/endpoints.json"
    endpoints = json.loads(file.read_bytes())
    for partition in endpoints["partitions"]:
        services = partition["services"]
        partition["services"] = {name: services[name] for name in AWS_SERVICES & services.keys()}
    file.write_text(json.dumps(endpoints))


def stamp_commit(packages: Path) -> None:
    provenance = runpy.run_path(f"{ROOT}/layers/shared/memory_api/config/provenance.py")
    stamp = packages / "memory_api/config" / provenance["STAMP"].name
    stamp.write_text(json.dumps(provenance["build"]()))


def compile_bytecode(packages: Path) -> None:
    # A layer is read-only, so Python cannot cache bytecode there. SAM's zip resets every date, so
    # bytecode that is checked by date would be stale.
    if not compileall.compile_dir(
        packages,
        ddir="/opt/python",
        quiet=1,
        workers=0,
        invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
    ):
        sys.exit("Some of the layer's files do not compile.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layer", choices=REQUIREMENTS)
    parser.add_argument("architecture", choices=PLATFORMS)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()

    packages = arguments.folder / "python"
    shutil.rmtree(packages, ignore_errors=True)
    install_wheels(arguments.layer, arguments.architecture, packages)
    if arguments.layer == "shared":
        drop_unused_aws_services(packages)
        for folder in ("layers/shared/memory_api", "client/memory_api_common", "functions"):
            ours = ROOT / folder
            shutil.copytree(
                ours, packages / ours.name, ignore=shutil.ignore_patterns("__pycache__")
            )
        stamp_commit(packages)
    for pattern in UNUSED_BY_THE_MODEL:
        for path in list(packages.glob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    compile_bytecode(packages)


if __name__ == "__main__":
    main()
