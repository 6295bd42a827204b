"""An agent operation is one declaration. REST, MCP and OpenAPI are all made from it.

The function's annotations give its request and its reply. The first line of its docstring is its
summary, and the rest is its description.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property, partial
from types import ModuleType
from typing import Any, Concatenate, Literal, ParamSpec, get_type_hints

from memory_api.declarations.requests import Input
from memory_api.errors import ApiError
from memory_api.limits.budgets import Policy

P = ParamSpec("P")
_Perform = Callable[[Any, Any], object]

# The scope of an operation that reaches no memories or knowledge, and that any key may call.
NO_SCOPE = "no scope"


class Audience(Flag):
    # API keys, and the assistants that were approved with them.
    KEYS = auto()
    # `invoke` sets the request's `user_id`. What selects by id must use `Access.only_user` too.
    USER_TOKENS = auto()
    TEMPORARY_AGENTS = auto()
    # These two reach no memories. In place of an `Access`, they get a `Claimable` or the request.
    AGENTS_BEING_CLAIMED = auto()
    ANYONE = auto()


KEYS_AND_USERS = Audience.KEYS | Audience.USER_TOKENS


@dataclass(frozen=True)
class Tool:
    """How an operation is offered over MCP."""

    name: str
    title: str
    description: str
    # The request's fields that a model is told of. It may send the others too.
    arguments: Sequence[str] = ()
    effect: Literal["reads", "adds", "destroys"] = "reads"
    repeatable: bool = True
    # An unlisted tool works for a prompt that names it, and does not lengthen a model's choice.
    is_listed: bool = True
    # A scope that its usual call needs, beyond the operation's.
    second_scope: str | None = None
    # A subclass of the operation's request, where a model needs other fields or limits.
    request: type[Input] | None = None
    # Makes the result from the reply and the request, where a model needs it shorter.
    present: Callable[[Any, Any], object] | None = None


@dataclass(frozen=True)
class Operation:
    perform: _Perform
    # Each route, without its `/v1`, and its operation id in OpenAPI. All but the first are aliases.
    routes: Mapping[str, str]
    scope: str
    second_scope: str | None = None
    # For an operation whose request can call for other scopes than its usual one.
    scopes_for: Callable[[Any], Sequence[str]] | None = None
    # In a team's space, the admin's role takes the place of `keys:manage`.
    admits_team_admins: bool = False
    budget: Policy = "default"
    # How many requests it counts as, if that can be more than one.
    weight: Callable[[Any], int] | None = None
    # A revoked key stays cached for some seconds, in which it must not issue or end anything.
    checks_key_afresh: bool = False
    audience: Audience = Audience.KEYS
    status: int = 200
    # Its own refusals, beyond those of its credential, its budget, its fields and its `{id}`.
    errors: Sequence[type[ApiError]] = ()
    example: Mapping[str, object] = field(default_factory=dict)
    tools: Sequence[Tool] = ()

    @cached_property
    def request(self) -> type[Input]:
        shape: type[Input] = get_type_hints(self.perform)["request"]
        return shape

    @property
    def reply(self) -> Any:
        return get_type_hints(self.perform)["return"]

    @property
    def prose(self) -> tuple[str, str]:
        summary, _, description = (inspect.getdoc(self.perform) or "").partition("\n\n")
        return summary.removesuffix("."), " ".join(description.split())

    @property
    def usual_scopes(self) -> list[str]:
        return [scope for scope in (self.scope, self.second_scope) if scope and scope != NO_SCOPE]


def _decorator_for(
    make: Callable[Concatenate[_Perform, P], Operation],
) -> Callable[P, Callable[[_Perform], Operation]]:
    """It takes the arguments of `Operation` that follow `perform`, with their types."""
    return lambda *given, **named: lambda perform: make(perform, *given, **named)


operation = _decorator_for(Operation)
public = partial(operation, scope=NO_SCOPE, audience=Audience.ANYONE)
changes_content = partial(operation, budget="memory_write")
# For what gives or takes away access.
changes_access = partial(operation, checks_key_afresh=True)


def declared_in(module: ModuleType) -> list[Operation]:
    found = (each for each in vars(module).values() if isinstance(each, Operation))
    return [each for each in found if each.perform.__module__ == module.__name__]
