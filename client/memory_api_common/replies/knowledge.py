"""What the knowledge operations give."""

from typing import Annotated, Literal

from msgspec import Meta

from memory_api_common.replies.fields import (
    Count,
    Id,
    MeaningUse,
    NextCursor,
    Reply,
    Score,
    Time,
    Truncated,
    Version,
)

Title = Annotated[str, Meta(examples=["Tea breaks"])]
Text = Annotated[str, Meta(examples=["The kitchen has green tea and coffee."])]


class KnowledgeBase(Reply):
    knowledge_base_id: Id
    name: Annotated[str, Meta(examples=["Handbook"])]
    description: str | None
    created_at: Time


class KnowledgeBases(Reply):
    items: list[KnowledgeBase]
    next_cursor: NextCursor


class KnowledgeItem(Reply):
    knowledge_item_id: Id
    knowledge_base_id: Id
    current_revision_id: Id
    version: Version
    status: Literal["published", "draft"]
    title: Title
    user_id: str | None
    source: str | None
    agent_id: str | None
    agent_instance_id: str | None
    created_at: Time
    updated_at: Time
    source_type: Annotated[Literal["text"], Meta(description="Every item is given as text.")] = (
        "text"
    )


class KnowledgeItems(Reply):
    items: list[KnowledgeItem]
    next_cursor: NextCursor


class Deleted(Reply):
    id: Id
    has_more: Annotated[
        bool, Meta(description="If true, send the request again.", examples=[False])
    ]


class KnowledgeRevision(Reply):
    knowledge_item_id: Id
    revision_id: Id
    version: Version
    title: Title
    canonical_content: Text
    offset: Count
    total_chars: Count
    next_offset: Annotated[int | None, Meta(description="Null at the end.", examples=[None])] = None


class Citation(Reply):
    """Where the passage is in the item's text, in characters."""

    knowledge_item_id: Id
    revision_id: Id
    offset: Count
    length: Count
    source: Annotated[str | None, Meta(description="The item's, such as its file.")] = None


class Passage(Reply):
    knowledge_item_id: Id
    knowledge_base_id: Id
    title: Title
    content: Text
    citation: Citation
    heading: Annotated[
        str, Meta(description="The headings that it is under, with ` > ` between.")
    ] = ""
    score: Score = 0


class Passages(Reply):
    items: list[Passage]
    next_cursor: NextCursor
    meaning: MeaningUse
    truncated: Truncated = False
