"""The addresses that are told when a space's feed changes."""

from memory_api.auth import scopes
from memory_api.console.visit import Visit
from memory_api.push import webhooks
from memory_api.web.messages import Response
from memory_api_common.replies.webhooks import NewWebhook


def show(visit: Visit, made: NewWebhook | None = None) -> Response:
    listed = visit.run(webhooks.list_webhooks) if visit.can(scopes.MANAGE_WEBHOOKS) else None
    return visit.page("webhooks", listed=listed, made=made)


def create(visit: Visit) -> Response:
    # Not a redirect: the secret is in this reply alone.
    return show(visit, visit.run(webhooks.create_webhook, url=visit.form["url"]))


def delete(visit: Visit) -> Response:
    visit.run(webhooks.delete_webhook, webhook_id=visit.query.get("id"))
    return visit.redirect("webhooks", done="removed")
