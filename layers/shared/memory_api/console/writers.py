"""Who wrote a memory, by the names that a person knows."""

from contextlib import suppress
from functools import cached_property

from memory_api.account import self_service, teams
from memory_api.auth.account_cache import account_of
from memory_api.chain.accounts import Account
from memory_api.console.rendering import short_id
from memory_api.console.visit import Visit
from memory_api.errors import ChainUnavailable
from memory_api.shown_names import shown_name
from memory_api_common.replies.fields import Writer
from memory_api_common.replies.memories import Memory, MemoryVersion


class Writers:
    """Looks up each kind of name only when a page needs it."""

    def __init__(self, visit: Visit) -> None:
        self._visit = visit

    @cached_property
    def account(self) -> Account | None:
        # It only gives labels, and an API key must work while the chain is down.
        with suppress(ChainUnavailable):
            return self._visit.caller.account or account_of(self._visit.feed_owner)
        return None

    def of_agent(self, agent_id: str | None) -> str:
        if agent_id is None:
            return "No agent named"
        keys = self.account.delegate_keys if self.account else ()
        labels = (key.label for key in keys if key.public_key.hex() == agent_id)
        return short_id(next(labels, "") or agent_id)

    def of_text(self, memory: Memory | MemoryVersion) -> str:
        return self.of(memory.written_by, memory.agent_id)

    def of(self, writer: Writer | None, agent_id: str | None = None) -> str:
        """The name that the writer gave, and then the credential that the server saw."""
        parts = [agent_id and short_id(agent_id)]
        if writer and writer.imported_by:
            parts.append("an import")
        elif writer and writer.via == "console":
            return f"{self.of_person(writer.person or None)}, in the console"
        elif writer and writer.via == "operator":
            return "the operator"
        elif writer and writer.via == "user_token":
            parts.append("its user's token")
        elif writer and writer.oauth_client_id:
            parts.append(self._apps.get(writer.oauth_client_id) or "an assistant")
        elif writer and writer.key_id:
            label = self._keys.get(writer.key_id)
            parts.append(f"the key “{label}”" if label else writer.key_id)
        elif writer and writer.person:
            return self.of_person(writer.person)
        named = " via ".join(filter(None, dict.fromkeys(parts))) or "an unnamed agent"
        return (
            f"{named}, for {self.of_person(writer.member)}" if writer and writer.member else named
        )

    def of_subject(self, action: str, subject: str) -> str:
        """What an audit entry is about: an assistant or a key by its name, while it has one."""
        if action.startswith("connection."):
            return self._apps.get(subject) or subject
        return (action.startswith("key.") and self._keys.get(subject)) or subject

    def of_person(self, person: str | None) -> str:
        if person == self._visit.caller.person:
            return "you"
        return self._emails.get(person) or short_id(person or "someone")

    @cached_property
    def _emails(self) -> dict[str | None, str | None]:
        team = self._visit.team
        members = self._visit.run(teams.list_members, team=team.team_id).members if team else []
        return {member.person: member.email for member in members}

    @cached_property
    def _apps(self) -> dict[str, str]:
        """By the app's id, and by its connection's."""
        return {
            known_by: shown_name(each.client_name or "")
            for each in self._visit.run(self_service.list_connections).connections
            for known_by in (each.client_id, each.id)
        }

    @cached_property
    def _keys(self) -> dict[str, str]:
        return {
            key.id: shown_name(key.label) for key in self._visit.run(self_service.list_keys).keys
        }
