"""What reply models are made of. The client decodes into the same models, so this is light."""

from typing import Annotated

from msgspec import Meta, Struct

Id = Annotated[
    str,
    Meta(extra_json_schema={"format": "uuid"}, examples=["7d9f3c1e-52b8-4a06-9e41-c08a6b2d5f73"]),
]
# RFC 3339, in UTC.
Time = Annotated[
    str, Meta(extra_json_schema={"format": "date-time"}, examples=["2026-09-14T08:30:00Z"])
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


class Reply(Struct):
    pass
