"""Erased: once a user is erased, a dump of the database has no trace of what was stored."""

import hashlib
import re
import subprocess

import pytest

from memory_api.auth import scopes
from memory_api.search import terms
from memory_api_cli.local import servers
from tests.promises.sabotage import break_sql
from tests.promises.verdict import caught, require
from tests.support.writer import Writer, ok

pytestmark = pytest.mark.usefixtures("model")

USER = "quillfeather"
# One for each place where text can be put. No word of them is anywhere else.
# Those that are texts start with a word that makes them English, and so gives them vectors.
TEXTS = {
    "live": "the zanzibari marmalades",
    "edited": "the xylophonic wombats",
    "superseded": "the quixotic narwhals",
    "deleted": "the jabberwock ocelots",
    "expired": "the kumquat zeppelins",
    "imported": "the yodelling axolotls",
    "metadata": "fjordland ibexes",
    "reason": "gazpacho lemurs",
    "key": "vuvuzela okapis",
    "path": "sarsaparilla",
    "session": "wapiti",
    "title": "bezoar 麒麟",
    "item": "the wyvern pangolins",
    "old item": "tsunami dugongs",
    "draft": "obsidian tapirs",
}
_HASHES = """
    SELECT encode(request_hash, 'hex') FROM memory_api.idempotency_keys
    UNION SELECT encode(vector, 'hex') FROM memory_api.vectors
    UNION SELECT signs::text FROM memory_api.vectors
    UNION SELECT import_key::text FROM memory_api.memories WHERE import_key IS NOT NULL
"""
_SAMPLES = "SELECT string_agg(s::text, '') FROM pg_stats s WHERE schemaname = 'memory_api'"


def dump(service):
    """With the planner's samples of values, which pg_dump leaves out."""
    program = servers.postgres_folder() / "pg_dump"
    data = subprocess.check_output(
        [program, "--data-only", service.database_url], text=True, stderr=subprocess.DEVNULL
    )
    samples = service.value(_SAMPLES)
    return f"{data} {samples} {service.logs}".lower()


def store_a_user(agent):
    def write(method, path, /, **body):
        response = agent.request(
            method, f"/v1{path}", body, {"Idempotency-Key": f"{method}{path}{len(str(body))}"}
        )
        assert response.is_success, response.text
        return response.json()

    def remember(text, **fields):
        return write(
            "POST", "/remember", **{"content": TEXTS[text], "path": "p", "user_id": USER} | fields
        )["id"]

    quoting = {"metadata": {"note": TEXTS["metadata"]}, "provenance": TEXTS["metadata"]}
    edited = remember("edited", path=TEXTS["path"], semantic_key=TEXTS["key"], **quoting)
    write("PATCH", f"/memories/{edited}", content=TEXTS["live"])
    remember("live", supersedes=remember("superseded"))
    write("POST", f"/memories/{remember('deleted')}/forget", reason=TEXTS["reason"])
    remember("expired", session_id=TEXTS["session"], expires_at="2020-01-01T00:00:00Z")
    # A value is sampled only if its column or index has several.
    labels = {"user_id": USER, "session_id": TEXTS["session"], "semantic_key": TEXTS["imported"]}
    agent.import_rows([{"content": TEXTS["imported"], **labels}])
    items, about = (
        f"/knowledge-bases/{agent.new_base()}/items",
        {"title": TEXTS["title"], "user_id": USER},
    )
    item = write("POST", items, content=TEXTS["old item"], **about)["knowledge_item_id"]
    write("PUT", f"/knowledge-items/{item}/content", canonical_content=TEXTS["item"])
    write("POST", items, content=TEXTS["draft"], status="draft", **about)


def check(service):
    agent = Writer.new(service, *scopes.ALL)
    store_a_user(agent)
    service.index_waiting()
    assert service.value("SELECT count(*) FROM memory_api.vectors") >= 5
    stored_hashes = {each for (each,) in service.db.execute(_HASHES)}
    agent.remember("Another user's memory stays", user_id="bystander")
    agent.recall(TEXTS["live"]), agent.feed()
    service.db.execute("ANALYZE")
    texts = [*TEXTS.values(), USER]
    words = {word for text in texts for word in (*text.split(), *terms.counted(text)[0])}
    words.remove("the")
    hashes = {
        hashlib.new(name, text.encode()).hexdigest()
        for name in ("md5", "sha1", "sha256")
        for text in texts
    }
    before = dump(service)
    assert [each for each in (*stored_hashes, *texts) if each not in before] == [TEXTS["old item"]]

    while ok(agent.forget_all(user_id=USER, mode="hard_delete", idempotency_key="erase"))[
        "has_more"
    ]:
        pass

    after = dump(service)
    left = re.findall("|".join(map(re.escape, words | hashes | stored_hashes)), after)
    require(not left, "Erased", sorted(set(left)))
    assert "another user's memory stays" in after


def test_an_erased_user_leaves_no_text_word_hash_or_vector(service):
    check(service)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("routine", "old", "new"),
    [
        ("erase", "routines.unindex_texts(gone.corpus, gone.numbers, gone.terms),", ""),
        ("forget_batch", "PERFORM routines.forget_requests(ids)", "PERFORM 1"),
        ("erase", "routines.unindex_texts(", "routines.unindex_terms("),
        ("erase_items", "routines.forget_requests(ids[:done]::text[]),", ""),
        (
            "unindex_item",
            "routines.unindex_texts(corpus, array_agg(number), array_agg(terms))",
            "1",
        ),
        ("items_of_user", "b.owner = address", "b.owner = address AND status = 'published'"),
        ("forget_many", "NOT routines.is_forgotten(m, $4)", "deleted_at IS NULL"),
    ],
)
def test_the_checker_catches_what_an_erasure_leaves(service, routine, old, new):
    break_sql(service, routine, old, new)

    with caught("Erased"):
        check(service)
