"""The functions and routes that template.yaml declares."""

import importlib.util
import time
import uuid
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from memory_api.web.endpoint import Handler

DEFAULT_ROUTE = "$default"

_INSTALLED = Path(__file__).parents[2] / "memory_api_application"
ROOT = _INSTALLED if _INSTALLED.exists() else Path(__file__).parents[3]


class _TemplateLoader(yaml.SafeLoader):
    """Reads CloudFormation's short forms, such as !Ref, as null: routes never use them."""


_TemplateLoader.add_multi_constructor("!", lambda *_: None)


@dataclass(frozen=True)
class LambdaContext:
    function_name: str
    timeout_seconds: float = 30
    aws_request_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    started: float = field(default_factory=time.monotonic)

    def get_remaining_time_in_millis(self) -> int:
        return int((self.started + self.timeout_seconds - time.monotonic()) * 1000)


@cache
def routes() -> dict[str, str]:
    """Each route's key, such as `GET /health`, and the name of the function that serves it."""
    template = yaml.load((ROOT / "template.yaml").read_text(), _TemplateLoader)
    return {
        _route_key(event.get("Properties", {})): Path(resource["Properties"]["CodeUri"]).name
        for resource in template["Resources"].values()
        if resource["Type"] == "AWS::Serverless::Function"
        for event in resource["Properties"].get("Events", {}).values()
        if event["Type"] == "HttpApi"
    }


@cache
def handler_of(function: str) -> Handler:
    """Every function's module is called `app`, so each is loaded from its own path."""
    spec = importlib.util.spec_from_file_location(
        f"functions.{function}.app", ROOT / "functions" / function / "app.py"
    )
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    handler: Handler = module.handler
    return handler


def _route_key(properties: dict[str, Any]) -> str:
    path = properties.get("Path", DEFAULT_ROUTE)
    return path if path == DEFAULT_ROUTE else f"{properties['Method'].upper()} {path}"
