"""What every search's reply shares."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

MeaningUse = Annotated[
    Literal["used", "not_asked", "no_model", "unreadable", "failed"],
    Meta(
        description="Whether meaning counted. If not, only words did, because: `match` is `words`"
        " or this is a list, the stack has no model, the model cannot read the query, or it failed."
    ),
]


class Pieces(msgspec.Struct):
    """What `pieces_json` gives."""

    documents: list[int]
    starts: list[int]
    vectors: str
