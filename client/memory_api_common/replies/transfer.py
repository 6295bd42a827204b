"""What import and export give."""

from typing import Annotated

from msgspec import Meta

from memory_api_common.replies.fields import Count, Reply

NextPlace = Annotated[
    int | None, Meta(description="Send it as `cursor`. Null at the end.", examples=[None])
]


class BadLine(Reply):
    line: Annotated[int, Meta(description="From 1, in `jsonl`.", examples=[3])]
    message: Annotated[str, Meta(examples=["content: Field required"])]


class Imported(Reply):
    imported: Count
    updated: Annotated[Count, Meta(description="Rows that changed a memory, by its semantic key.")]
    skipped: Annotated[Count, Meta(description="Rows that are stored already, or are repeats.")]
    errors: Annotated[list[BadLine], Meta(description="The rest of the page is still imported.")]
    next_cursor: NextPlace


class Exported(Reply):
    jsonl: Annotated[str, Meta(description="One record on each line.", examples=[""])]
    count: Count
    next_cursor: NextPlace
