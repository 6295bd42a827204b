"""An owner's keys, connected assistants, user tokens, webhooks and audit trail."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from urllib.parse import quote

from memory_api_client.agent_routes import AgentRoutes
from memory_api_common.replies import account as replies
from memory_api_common.replies.webhooks import NewWebhook, Webhook, WebhookRemoved, Webhooks


class AsyncAccount:
    def __init__(self, routes: AgentRoutes) -> None:
        self._routes = routes

    async def keys(self) -> list[replies.Key]:
        """This key and those that it issued, or with `keys:manage` all of the owner's."""
        return (await self._routes.connection.call(replies.Keys, "GET", "/v1/keys")).keys

    async def create_key(
        self,
        scopes: Sequence[str],
        *,
        label: str | None = None,
        expires_at: datetime | str | None = None,
    ) -> replies.NewKey:
        body: dict[str, object] = {"scopes": scopes, "label": label, "expires_at": expires_at}
        return await self._once("/v1/keys", body)

    async def replace_key(self, key_id: str, *, keep_issued: bool = False) -> replies.NewKey:
        """Gives it a new secret, and ends its connections and keys unless they are kept."""
        return await self._once(f"{_key_path(key_id)}/replace", {"keep_issued": keep_issued})

    async def revoke_key(self, key_id: str) -> None:
        await self._routes.connection.call(replies.Ended, "DELETE", _key_path(key_id))

    async def connections(self) -> list[replies.Connection]:
        found = await self._routes.connection.call(replies.Connections, "GET", "/v1/connections")
        return found.connections

    async def disconnect(self, connection_id: str) -> None:
        path = f"/v1/connections/{quote(str(connection_id).strip(), safe='')}"
        await self._routes.connection.call(replies.Ended, "DELETE", path)

    async def create_user_token(
        self, user_id: str, scopes: Sequence[str] | None = None, *, expires_in: int | None = None
    ) -> replies.UserToken:
        """A credential for one end user's data alone. Give its `token` to `ApiKey`."""
        values = {"user_id": user_id, "scopes": scopes, "expires_in": expires_in}
        return await self._routes.call(replies.UserToken, "POST", "/user-tokens", values)

    async def audit(self, *, audit_id: str | None = None) -> AsyncIterator[replies.AuditEntry]:
        """The last 90 days' changes, newest first, or only those of one request."""
        async for page in self._routes.pages(replies.AuditTrail, "GET", "/audit", {"id": audit_id}):
            for entry in page.entries:
                yield entry

    async def create_webhook(self, url: str) -> NewWebhook:
        """Its `secret` verifies deliveries, and is given only here."""
        return await self._routes.call(NewWebhook, "POST", "/webhooks", {"url": url})

    async def webhooks(self) -> list[Webhook]:
        return (await self._routes.call(Webhooks, "GET", "/webhooks")).webhooks

    async def delete_webhook(self, webhook_id: str) -> None:
        path = f"/webhooks/{quote(webhook_id.strip(), safe='')}"
        await self._routes.call(WebhookRemoved, "DELETE", path)

    async def _once(self, path: str, body: dict[str, object]) -> replies.NewKey:
        """Never retried: a lost reply would leave a key that no one has."""
        connection = self._routes.connection
        response = await connection.attempt(connection.build("POST", path, body=body))
        return connection.decode(replies.NewKey, connection.checked(response))


def _key_path(key_id: str) -> str:
    # A whole key may be pasted, and its secret must not go into a URL.
    return f"/v1/keys/{quote(key_id.strip().partition(':')[0], safe='')}"
