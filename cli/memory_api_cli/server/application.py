"""The functions and routes that template.yaml declares."""

import importlib.util
import time
import uuid
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from memory_api.config.settings import settings
from memory_api.web.endpoint import Handler

DEFAULT_ROUTE = "$default"

_INSTALLED = Path(__file__).parents[2] / "memory_api_application"
ROOT = _INSTALLED if _INSTALLED.exists() else Path(__file__).parents[3]


class _TemplateLoader(yaml.SafeLoader):
    """Reads CloudFormation's short forms, such as `!Ref Api`, as their text or as null."""


_TemplateLoader.add_multi_constructor(
    "!", lambda _, __, node: node.value if isinstance(node.value, str) else None
)


class Function(NamedTuple):
    routes: list[str]
    # The kind of PostgreSQL role that it logs in as.
    role: str
    is_for_agents: bool


@dataclass(frozen=True)
class LambdaContext:
    function_name: str
    timeout_seconds: float = 30
    aws_request_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    started: float = field(default_factory=time.monotonic)

    def get_remaining_time_in_millis(self) -> int:
        return int((self.started + self.timeout_seconds - time.monotonic()) * 1000)


@cache
def functions() -> dict[str, Function]:
    """Those that a route or a schedule calls, by their folders' names."""
    template = yaml.load((ROOT / "template.yaml").read_text(), _TemplateLoader)
    usual = template["Globals"]["Function"]["Environment"]["Variables"]
    found = {}
    for resource in template["Resources"].values():
        if events := (properties := resource["Properties"]).get("Events"):
            variables = usual | properties.get("Environment", {}).get("Variables", {})
            secret = variables["DATABASE_SECRET_ARN"].rpartition(".")[2]
            found[Path(properties["CodeUri"]).name] = Function(
                [_route_key(e["Properties"]) for e in events.values() if e["Type"] == "HttpApi"],
                secret.removesuffix("SecretArn").lower(),
                resource.get("Condition") == "HasAgentApi",
            )
    return found


def enabled_functions() -> dict[str, Function]:
    with_agents = settings().agent_api
    return {name: f for name, f in functions().items() if with_agents or not f.is_for_agents}


@cache
def routes(with_agents: bool = True) -> dict[str, str]:
    """Each route's key, such as `GET /health`, and the name of the function that serves it."""
    return {
        route: name
        for name, function in functions().items()
        for route in function.routes
        if with_agents or not function.is_for_agents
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
