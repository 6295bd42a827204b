"""One request of a signed-in person. It reaches data only through the API's own operations."""

from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlencode

from memory_api.account.memberships import teams_of
from memory_api.account.teams import invitations_of
from memory_api.auth import opaque_tokens, scopes
from memory_api.auth.spaces import readable_feed
from memory_api.console import forms, rendering
from memory_api.console.rendering import HOME
from memory_api.console.sessions import Session
from memory_api.declarations.access import Call
from memory_api.declarations.invocation import invoke
from memory_api.declarations.operation import Operation
from memory_api.declarations.requests import validated
from memory_api.errors import Forbidden, Unprocessable
from memory_api.limits import budgets, limiter
from memory_api.memories.reading import list_memories
from memory_api.web.messages import Request, Response
from memory_api_common.addresses import parse_address
from memory_api_common.replies.teams import InvitingTeam, Team

FILTERS = ("q", "show", "namespace", "agent", "user", "path", "from", "to", "month")
LIST_PARAMETERS = (*FILTERS, "cursor", "page")


class Visit:
    def __init__(self, request: Request, session: Session) -> None:
        self.request, self.session, self.caller = request, session, session.caller
        self.once = opaque_tokens.new()
        self.query = {name: value for name, value in request.query() if value.strip()}
        self.form_token = forms.token(session.secret, "console")
        self.form = forms.Form()
        if request.method == "POST":
            self.form = forms.read(request)
            self.form.require_token(self.form_token)
        self._call = Call(request, session.caller, via="console")

    @cached_property
    def teams(self) -> list[Team]:
        return teams_of(self.caller)

    @cached_property
    def team(self) -> Team | None:
        """It is in the address and not the session, so a form goes to the space that it showed."""
        if (named := self.query.get("team", self.caller.team)) is None:
            return None
        if parse_address(named) == self.caller.owner and self.caller.team is None:
            return None
        for team in self.teams:
            if team.team_id == parse_address(named):
                return team
        raise Forbidden("You have no role in that team.", code="tenant_forbidden")

    @cached_property
    def feed_owner(self) -> str:
        """The owner whose metadata the page may read."""
        limiter.meter(self.request, [budgets.read_api(self.caller.budget_key)])
        return readable_feed(self.caller, self.team.team_id if self.team else self.caller.owner)

    @cached_property
    def invitations(self) -> list[InvitingTeam]:
        return invitations_of(self.caller) if self.caller.key_id else []

    def all(self, name: str) -> list[str]:
        return [value for each, value in self.request.query() if each == name]

    def can(self, scope: str) -> bool:
        """What a page offers. Each operation checks for itself."""
        by_role = self.team is None or scope in scopes.ROLES[self.team.role]
        return scope in self.caller.scopes and (by_role or scope == scopes.MANAGE_KEYS)

    def run(self, operation: Operation, **values: object) -> Any:
        if self.team and "team_id" in operation.request.model_fields:
            values["team_id"] = self.team.team_id
        return invoke(self._call, operation, lambda: validated(operation.request, values))

    def count_memories(self, **filters: object) -> int:
        """Of agents' memories in every state, for a hint. It is 0 if they cannot be counted."""
        with suppress(Unprocessable, Forbidden):
            return int(self.run(list_memories, status="all", limit=1, **filters).total)
        return 0

    def link(self, path: str = "", /, **parameters: object) -> str:
        """An address in the console, in the same space unless `team` says otherwise."""
        given = {"team": self.team and self.team.team_id} | parameters
        query = urlencode({name: value for name, value in given.items() if value})
        return HOME + (path and f"/{path}") + (query and f"?{query}")

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        return rendering.console_page(template, status, visit=self, link=self.link, **values)

    def redirect(self, path: str, /, **parameters: object) -> Response:
        return rendering.redirect(self.link(path, **parameters))

    @property
    def back(self) -> str:
        """The query of the list of memories that this page was reached from."""
        return self.query.get("back", "")

    def list_link(self, **parameters: object) -> str:
        was = dict(parse_qsl(self.back[:4000]))
        return self.link("memories", **{n: was.get(n) for n in LIST_PARAMETERS} | parameters)
