"""Making, listing and deleting one's own webhooks."""

from typing import Annotated

from pydantic import StringConstraints

from memory_api.auth import api_keys, scopes
from memory_api.db.connection import database
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.operation import operation
from memory_api.declarations.requests import InSpace, about
from memory_api.errors import BadRequest, Conflict, NotFound
from memory_api.push import endpoints
from memory_api_common.replies.webhooks import NewWebhook, WebhookRemoved, Webhooks


class CreateWebhook(InSpace):
    url: str = about(f"HTTPS, at a public address, in up to {endpoints.LONGEST_URL:,} characters.")


@operation(
    {"POST /webhooks": "createWebhook"},
    scope=scopes.MANAGE_WEBHOOKS,
    budget="memory_write",
    checks_key_afresh=True,
    status=201,
    errors=[BadRequest, Conflict],
    example={"url": "https://example.com/hooks/memory"},
)
def create_webhook(access: Access, request: CreateWebhook) -> NewWebhook:
    """Have an address told whenever the feed changes.

    Deliveries are signed and retried as Standard Webhooks says. Each says only "poll now". The
    webhook ends when this key does.
    """
    caller, url = access.caller, endpoints.checked_url(request.url)
    with database().transaction() as connection:
        api_keys.hold(connection, caller.key_id, caller.key_hash)
        return endpoints.add(connection, access.act, access.owner, url, caller.key_hash)


@operation({"GET /webhooks": "listWebhooks"}, scope=scopes.MANAGE_WEBHOOKS)
def list_webhooks(access: Access, request: InSpace) -> Webhooks:
    """List the webhooks, each with its last delivery and error."""
    with database().for_a_request() as connection:
        return Webhooks(endpoints.listed(connection, access.owner))


class OneWebhook(InSpace):
    webhook_id: Annotated[str, StringConstraints(pattern="^wh_[0-9a-f]{16}$"), fields.AnyCase] = (
        about("The webhook's `id`.")
    )


@operation(
    {"DELETE /webhooks/{webhook_id}": "deleteWebhook"},
    scope=scopes.MANAGE_WEBHOOKS,
    checks_key_afresh=True,
    errors=[NotFound],
)
def delete_webhook(access: Access, request: OneWebhook) -> WebhookRemoved:
    """Delete a webhook.

    A delivery that is under way may still arrive.
    """
    with database().transaction() as connection:
        endpoints.remove(connection, access.act, request.webhook_id, access.owner)
    return WebhookRemoved(request.webhook_id)
