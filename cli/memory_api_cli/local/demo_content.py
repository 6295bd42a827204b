"""Gives the demo account memories with text, knowledge and a team, through the API's operations."""

from pathlib import Path
from typing import Any, get_args

import yaml
from msgspec.structs import replace

from memory_api.admin import run_to_end
from memory_api.auth import api_keys
from memory_api.db.connection import database
from memory_api.declarations.access import Call
from memory_api.declarations.invocation import invoke
from memory_api.declarations.operation import Operation
from memory_api.declarations.requests import validated
from memory_api.knowledge import bases, items
from memory_api.limits.budgets import Policy
from memory_api.memories import writing
from memory_api.web.messages import Request


def add(api_key: str) -> None:
    content = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    # Separate, large budgets, so that the demo data neither spends nor hits the key's own.
    unlimited = dict.fromkeys(get_args(Policy), 1_000_000)
    caller = replace(api_keys.identify(api_key), budget_key="demo", budgets=unlimited)

    def run(operation: Operation, **values: object) -> Any:
        return invoke(
            Call(Request({}), caller), operation, lambda: validated(operation.request, values)
        )

    def remember(buckets: dict[str, list[list[str]]], team_id: str | None = None) -> None:
        for bucket, memories in reversed(buckets.items()):
            for agent, path, text, *earlier in reversed(memories):
                made = run(
                    writing.remember,
                    content=earlier[0] if earlier else text,
                    path=path,
                    bucket=bucket,
                    agent_id=agent,
                    team_id=team_id,
                )
                if earlier:
                    run(writing.update_memory, memory_id=made.id, content=text, team_id=team_id)

    remember(content["memories"])
    documents = content["knowledge"].pop("items")
    base = run(bases.create_base, **content["knowledge"])
    for title, text in documents.items():
        run(items.create_item, knowledge_base_id=base.knowledge_base_id, title=title, content=text)
    team = run_to_end(database(), "create_team", {"name": content["team"]["name"]})["team_id"]
    run_to_end(database(), "set_member", {"team": team, "member": caller.owner, "role": "admin"})
    remember(content["team"]["memories"], team)
