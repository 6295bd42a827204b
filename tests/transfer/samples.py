"""Small exports in other programs' shapes."""

import json

OPENMEMORY = {
    "user": {"id": "u-internal", "user_id": "mara", "name": None},
    "apps": [],
    "memories": [
        {"id": f"m{n}", "user_id": "u-internal", "app_id": "a", "content": text, "state": state,
         "metadata": {}, "created_at": "2024-03-01T09:00:00+00:00", "deleted_at": None}
        for n, (text, state) in enumerate([
            ("Mara keeps bees", "active"), ("Mara smokes a pipe", "deleted"),
            ("Mara had a boat", "archived"), ("Mara is on a diet", "paused"),
        ])
    ],
}  # fmt: skip
GRAPH = [
    {"type": "entity", "name": "Mara", "entityType": "person",
     "observations": ["Keeps bees", "Rows"]},
    {"type": "entity", "name": "Hive Co", "entityType": "company", "observations": []},
    {"type": "relation", "from": "Mara", "to": "Hive Co", "relationType": "works_at"},
]  # fmt: skip


def _node(parent, role, *parts, at=None, **more):
    content = {"content_type": "text", "parts": list(parts)}
    message = {"author": {"role": role}, "content": content, "create_time": at, "recipient": "all"}
    return {"parent": parent, "message": message | more}


CHATGPT = [{
    "title": "Bees", "create_time": 1709283600.5, "conversation_id": "c1", "current_node": "e",
    "mapping": {
        "root": {"parent": None, "message": None},
        "a": _node("root", "system", ""),
        "e": _node("d", "assistant", "In spring", at=1709283700.25),
        "old": _node("b", "assistant", "A retried answer"),
        "b": _node("a", "user", {"content_type": "image_asset_pointer"}, "When do bees swarm?"),
        "c": _node("b", "assistant", "search(swarm)", recipient="web"),
        "d": _node("c", "tool", "Results"),
    },
}]  # fmt: skip
CLAUDE = [{
    "uuid": "c2", "name": "Bees", "created_at": "2024-03-01T09:00:00Z",
    "chat_messages": [
        {"uuid": "1", "sender": "human", "text": "When do bees swarm?", "content": [],
         "created_at": "2024-03-01T09:00:00.500000Z", "attachments": [{"file_name": "a.txt"}]},
        {"uuid": "2", "sender": "assistant", "text": "Hmm. In spring",
         "content": [{"type": "thinking", "thinking": "Hmm."},
                     {"type": "text", "text": "In spring"}],
         "created_at": "2024-03-01T09:01:40.250000Z"},
    ],
}]  # fmt: skip
CLAUDE_MEMORIES = [{
    "account_uuid": "x", "project_memories": {"p1": "Honey is sold in June."},
    "conversations_memory": "**Work context**\n\nMara keeps bees.\n\nShe sells honey.",
}]  # fmt: skip
NOTION = (
    "\ufeffName,Tags,Created time,Last edited time,Status\n"
    'Boiler,"home, gas","June 9, 2023 10:15 AM (GMT+2)","@March 5, 2024",Archived\n'
)


def lines(rows):
    return "\n".join(map(json.dumps, rows))


def pdf(text):
    """The least that a reader takes, which must find the objects without a table of them."""
    drawn = f"BT /F 12 Tf 20 20 Td ({text}) Tj ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 99]/Contents 4 0 R"
        "/Resources<</Font<</F 5 0 R>>>>>>",
        f"<</Length {len(drawn)}>>\nstream\n{drawn}\nendstream",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\nstartxref\n0\n%%EOF\n".encode()
