"""What reply models are made of. The client decodes into the same models, so this is light."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from memory_api_common.replies.read_fields import Time as Time

Id = Annotated[
    str,
    Meta(extra_json_schema={"format": "uuid"}, examples=["7d9f3c1e-52b8-4a06-9e41-c08a6b2d5f73"]),
]
Address = Annotated[str, Meta(pattern="^0x[0-9a-f]{64}$", examples=["0x" + "5f" * 32])]
Count = Annotated[int, Meta(ge=0, examples=[1])]
Fraction = Annotated[float, Meta(ge=0, le=1, examples=[0.5])]
Score = Annotated[float, Meta(ge=0, le=1, description="How well it matches.", examples=[0.9])]
Version = Annotated[int, Meta(ge=1, description="Rises with each change.", examples=[1])]
Truncated = Annotated[bool, Meta(description="Whether anything was cut to fit.", examples=[False])]
NextCursor = Annotated[
    str | None, Meta(description="Send it as `cursor`. Null at the end.", examples=[None])
]
MeaningUse = Annotated[
    Literal["used", "not_asked", "no_model", "unreadable", "failed"],
    Meta(
        description="Whether meaning counted in full. If not: `match` is `words` or this is a list,"
        " the stack has no model, the model may not read the query's language, or it failed."
    ),
]


class Reply(Struct):
    pass


class Writer(Reply):
    """Who did something, as the server knows it."""

    key_id: str | None
    oauth_client_id: str | None
    member: Annotated[Address | None, Meta(description="In a team's space, who it was.")]
    person: Annotated[Address, Meta(description="Whose credential it was.")] | UnsetType = UNSET
    via: Literal["console", "user_token", "operator"] | UnsetType = UNSET
    imported_by: Annotated[
        str | UnsetType,
        Meta(description="The key that imported it. The rest is then only what its file said."),
    ] = UNSET
