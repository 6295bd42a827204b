"""Writes the types of the client's keyword arguments, from the server's request models."""

from datetime import datetime
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from uuid import UUID

from memory_api.declarations.requests import Input
from memory_api.knowledge import items
from memory_api.memories import forgetting, messages, reading, recall, stats, writing
from memory_api.transfer import exporting, importing

FILE = Path(__file__).parents[1] / "client/memory_api_client/keywords.pyi"
# Each model, and the fields that the client's method names or fills in itself.
MODELS: dict[type[Input], str] = {
    writing.Remember: "content path",
    writing.UpdateMemory: "memory_id status",
    messages.Message: "",
    messages.AddMessages: "messages",
    recall.Recall: "query limit explain",
    reading.ListMemories: "path_prefix limit cursor offset",
    forgetting.ForgetMatching: "mode dry_run reason",
    stats.GetStats: "group_by top_n",
    items.CreateKnowledgeItem: "knowledge_base_id title content",
    items.UpdateKnowledgeItem: "knowledge_item_id",
    items.ListKnowledgeItems: "knowledge_base_id limit cursor",
    exporting.ExportMemories: "cursor limit include_history include_knowledge",
    importing.ImportMemories: "jsonl cursor limit dry_run",
}
HEAD = """\
# `make schema` writes this from the server's request models. Only type checkers read it.
# fmt: off
from datetime import datetime
from typing import Any, Literal, Required, TypedDict
"""


def spellings(kind: Any) -> list[str]:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return spellings(inner[0])
    if origin in (Union, UnionType):
        return list(dict.fromkeys(name for each in inner for name in spellings(each)))
    if origin in (Literal, dict):
        return [str(kind).replace("typing.", "").replace("'", '"')]
    return {datetime: ["datetime", "str"], UUID: ["str"], NoneType: ["None"]}.get(
        kind, [kind.__name__]
    )


def stub() -> str:
    lines = [HEAD]
    for model, own in MODELS.items():
        lines.append(f"class {model.__name__}(TypedDict, total=False):")
        for name, field in model.model_fields.items():
            if name not in ("team_id", "idempotency_key", *own.split()):
                refused = "None" if name in model.never_blank else ""
                kind = " | ".join(each for each in spellings(field.annotation) if each != refused)
                lines.append(f"    {name}: {f'Required[{kind}]' if field.is_required() else kind}")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    FILE.write_text(stub())
