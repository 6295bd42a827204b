"""What every search's reply shares."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

MeaningUse = Annotated[
    Literal["used", "not_asked", "no_model", "unreadable", "failed"],
    Meta(
        description="Whether meaning counted in full. If not: `match` is `words` or this is a list,"
        " the stack has no model, the model may not read the query's language, or it failed."
    ),
]


class Pieces(msgspec.Struct):
    """What `pieces_json` gives."""

    documents: list[int]
    starts: list[int]
    vectors: str
