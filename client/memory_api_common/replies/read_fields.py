"""Fields of the read API's replies. Their rules only describe, so a client takes a relayer's."""

from typing import Annotated

from msgspec import Meta

Time = Annotated[
    str, Meta(extra_json_schema={"format": "date-time"}, examples=["2026-09-14T08:30:00Z"])
]
Address = Annotated[
    str, Meta(extra_json_schema={"pattern": "^0x[0-9a-f]{64}$"}, examples=["0x" + "5f" * 32])
]
Count = Annotated[int, Meta(extra_json_schema={"minimum": 0}, examples=[37])]
Bytes = Annotated[int, Meta(description="In bytes.", examples=[1480])]
