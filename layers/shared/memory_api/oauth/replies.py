"""What the OAuth server gives. The RFCs define these, and the MCP SDK writes most of them."""

from typing import Annotated, ClassVar, Literal

from msgspec import UNSET, Meta, Struct, UnsetType


class ResourceMetadata(Struct):
    """RFC 9728, section 2."""

    resource: str
    resource_name: str
    authorization_servers: list[str]
    bearer_methods_supported: list[str]
    scopes_supported: list[str]


class ServerMetadata(Struct):
    """RFC 8414, section 2, which has the other fields."""

    has_other_fields: ClassVar[bool] = True
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    registration_endpoint: str
    revocation_endpoint: str
    scopes_supported: list[str]


class RegisteredClient(Struct):
    """RFC 7591, section 3.2.1. The metadata that was registered comes back too."""

    has_other_fields: ClassVar[bool] = True
    client_id: str
    redirect_uris: list[str]
    client_secret: Annotated[
        str | UnsetType, Meta(description="Shown only here, unless the method is `none`.")
    ] = UNSET


class OAuthTokens(Struct):
    """RFC 6749, section 5.1."""

    access_token: Annotated[str, Meta(pattern="^moa_")]
    token_type: Literal["Bearer"]
    expires_in: int
    scope: str
    refresh_token: str | UnsetType = UNSET


class OAuthError(Struct):
    """RFC 6749, section 5.2."""

    error: Annotated[str, Meta(examples=["invalid_request"])]
    error_description: str | UnsetType = UNSET
