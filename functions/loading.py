"""A cold start is nearly all imports. This leaves out of them what few requests need."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any

# Each one's `__init__` loads all of its parts, and a function uses few. Parents come first.
_USED_IN_PART = ("aws_lambda_powertools", "redis", "redis.asyncio", "redis.commands")
_OF_MCP = ("mcp", "mcp.client", "mcp.server")


@contextmanager
def loading_less(*, has_mcp: bool) -> Iterator[None]:
    # What a function loads lives as long as it does, so looking for garbage there is wasted time.
    gc.disable()
    try:
        for package in _USED_IN_PART + (_OF_MCP if has_mcp else ()):
            _put_off_init(package)
        if has_mcp:
            _load_mcp_types_unbuilt()
        yield
    finally:
        gc.freeze()
        gc.enable()


def _put_off_init(name: str) -> None:
    """The package's modules can be imported. Its `__init__` runs when one of its names is used."""
    if name in sys.modules or not (spec := find_spec(name)):
        return
    package = sys.modules[name] = module_from_spec(spec)

    def run_init(wanted: str) -> object:
        if wanted.startswith("__") or find_spec(f"{name}.{wanted}"):
            raise AttributeError(wanted)
        del vars(package)["__getattr__"]
        assert spec.loader
        spec.loader.exec_module(package)
        return getattr(package, wanted)

    vars(package)["__getattr__"] = run_init
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, package)


def _load_mcp_types_unbuilt() -> None:
    """The SDK declares hundreds of messages, and a request needs validators for a few."""
    import pydantic

    class Unbuilt(pydantic.TypeAdapter):  # type: ignore[misc, type-arg]
        def __init__(self, shape: Any) -> None:
            super().__init__(shape, config={"defer_build": True})

        def __class_getitem__(cls, _: object) -> type:
            return cls

    pydantic.BaseModel.model_config["defer_build"] = True
    usual = pydantic.TypeAdapter
    vars(pydantic)["TypeAdapter"] = Unbuilt
    import_module("mcp_types")
    vars(pydantic)["TypeAdapter"] = usual
