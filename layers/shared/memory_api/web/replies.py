"""What the service says of itself, and the bodies of its refusals."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from memory_api_common.replies.read_fields import Time

Check = Literal["ok", "down"]
Budget = Annotated[str, Meta(description="The budget that refused.")]


class Build(Struct, rename="camel"):
    """Empty if the code was built with no git history."""

    commit: str | UnsetType = UNSET
    build_timestamp: Annotated[Time | UnsetType, Meta(description="The commit's time.")] = UNSET


class Compatibility(Struct, rename="camel"):
    relayer_version: str
    api_version: Annotated[str, Meta(description="The version of the relayer's API.")]
    min_supported_sdk: dict[str, str]
    feature_flags: dict[str, bool]
    deprecations: Annotated[list[Any], Meta(max_length=0)]
    build: Build


class Checks(Struct):
    postgres: Check
    redis: Check
    feed: Annotated[Check, Meta(description="Down once it has stopped following the relayer.")]


class Health(Compatibility):
    status: Literal["ok", "unavailable"]
    version: str
    checks: Checks


class Error(Struct):
    error: str
    retry_after_seconds: Annotated[int | UnsetType, Meta(description="If Redis is down.")] = UNSET


class OverBudgetError(Struct):
    error: Literal["Rate limit exceeded"]
    layer: Budget
    limit: Annotated[str, Meta(examples=["200 weighted-requests/min"])]
    retry_after_seconds: int


class _ForXmemo(Struct, kw_only=True):
    ok: Annotated[bool | UnsetType, Meta(description="False, on the skill's route.")] = UNSET
    error: Annotated[
        dict[str, str] | str | UnsetType,
        Meta(description="On the skill's route, `code` and `message`. On device login's, a code."),
    ] = UNSET


class AgentError(_ForXmemo):
    detail: str


class WrongField(Struct):
    loc: Annotated[list[str | int], Meta(examples=[["body", "content"]])]
    msg: Annotated[str, Meta(examples=["Field required"])]
    type: Annotated[str, Meta(examples=["missing"])]


class WrongFieldsError(_ForXmemo):
    detail: Annotated[list[WrongField], Meta(min_length=1)]


class Claim(Struct, rename={"error_type": "errorType"}):
    error_type: Literal["binding_confirmation_required"]
    confirmation_token: str


class ClaimWaitingError(_ForXmemo):
    detail: Claim


class AgentOverBudgetError(AgentError):
    category: Literal["data_plane"]
    policy: Budget
    limit: int
    window_seconds: int
    retry_after_seconds: int


class Problem(AgentError):
    """RFC 9457, for a caller whose `Accept` names `application/problem+json`."""

    type: Annotated[str, Meta(pattern="^urn:xmemo:problem:")]
    title: str
    status: int
    code: Annotated[str, Meta(description="The cause, for programs. It also ends `type`.")]
    errors: list[WrongField] | Claim | UnsetType = UNSET


class OverBudgetProblem(Problem, kw_only=True):
    category: Literal["data_plane"]
    policy: Budget
    limit: int
    window_seconds: int
    retry_after_seconds: int
