"""A key's own family: the keys and connections that came of it."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from urllib.parse import quote

from memory_api.account import replies
from memory_api_client.agent_routes import AgentRoutes, require_api_key
from memory_api_client.connection import Connection


class Account:
    def __init__(self, connection: Connection, routes: AgentRoutes) -> None:
        self._any_connection, self._routes = connection, routes

    @property
    def _connection(self) -> Connection:
        require_api_key(self._any_connection, "keys and connections")
        return self._any_connection

    def keys(self) -> list[replies.Key]:
        """This key and those that came of it, or with `keys:manage` all of the owner's."""
        return self._connection.call(replies.Keys, "GET", "/v1/keys").keys

    def create_key(
        self,
        scopes: Sequence[str],
        *,
        label: str | None = None,
        expires_at: datetime | str | None = None,
    ) -> replies.NewKey:
        body: dict[str, object] = {"scopes": scopes, "label": label, "expires_at": expires_at}
        return self._once("/v1/keys", body)

    def replace_key(self, key_id: str, *, keep_issued: bool = False) -> replies.NewKey:
        """Gives it a new secret, and ends its connections and keys unless they are kept."""
        return self._once(f"{_key_path(key_id)}/replace", {"keep_issued": keep_issued})

    def revoke_key(self, key_id: str) -> None:
        self._connection.call(replies.Ended, "DELETE", _key_path(key_id))

    def connections(self) -> list[replies.Connection]:
        return self._connection.call(replies.Connections, "GET", "/v1/connections").connections

    def disconnect(self, connection_id: str) -> None:
        path = f"/v1/connections/{quote(str(connection_id).strip(), safe='')}"
        self._connection.call(replies.Ended, "DELETE", path)

    def create_user_token(
        self, user_id: str, scopes: Sequence[str] | None = None, *, expires_in: int | None = None
    ) -> replies.UserToken:
        """A credential for one end user's data alone. Give its `token` to `ApiKey`."""
        values = {"user_id": user_id, "scopes": scopes, "expires_in": expires_in}
        return self._routes.call(replies.UserToken, "POST", "/user-tokens", values)

    def audit(self, *, audit_id: str | None = None) -> Iterator[replies.AuditEntry]:
        """The last 90 days' changes, newest first, or only those of one request."""
        cursor = None
        while True:
            values = {"id": audit_id, "cursor": cursor}
            page = self._routes.call(replies.AuditTrail, "GET", "/audit", values)
            yield from page.entries
            if (cursor := page.next_cursor) is None:
                return

    def _once(self, path: str, body: dict[str, object]) -> replies.NewKey:
        """Never retried: a lost reply would leave a key that no one has."""
        connection = self._connection
        response = connection.attempt(connection.build("POST", path, body=body))
        return connection.decode(replies.NewKey, connection.checked(response))


def _key_path(key_id: str) -> str:
    # A whole key may be pasted, and its secret must not go into a URL.
    return f"/v1/keys/{quote(key_id.strip().partition(':')[0], safe='')}"
