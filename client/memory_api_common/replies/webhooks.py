"""What the operations on webhooks give."""

from typing import Annotated, Literal

from msgspec import Meta

from memory_api_common.replies.fields import Address, Reply, Time

WebhookId = Annotated[str, Meta(examples=["wh_3fa9c1d27b6e8a40"])]


class NewWebhook(Reply):
    id: WebhookId
    url: str
    secret: Annotated[str, Meta(description="It verifies deliveries, and is shown only here.")]


class Webhook(Reply):
    id: WebhookId
    owner: Address
    url: str
    status: Annotated[
        Literal["active", "retrying", "disabled"],
        Meta(description="A disabled one gets nothing more. Make it again to go on."),
    ]
    created_at: Time
    last_delivery_at: Annotated[Time | None, Meta(description="The last that succeeded.")]
    last_error: str | None
    last_error_at: Time | None
    next_attempt_at: Annotated[Time | None, Meta(description="While it is retrying.")]


class Webhooks(Reply):
    webhooks: list[Webhook]


class WebhookRemoved(Reply):
    id: WebhookId
