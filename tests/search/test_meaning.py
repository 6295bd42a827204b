"""Recall by words and meaning together, with the default model."""
# ruff: noqa: RUF001

import io
import json
import shutil
from collections import Counter
from itertools import count

import pytest
from botocore.response import StreamingBody
from botocore.stub import Stubber

from memory_api.auth import scopes
from memory_api.search import background, models, terms
from memory_api.search.onnx_model import OnnxModel
from memory_api_cli.server import model_files
from tests.support.oauth import call_tool
from tests.support.writer import Writer, ok

pytestmark = pytest.mark.usefixtures("model")

PET, ASKED = "Has a greyhound called Biscuit", "Does the user own a dog?"
OTHERS = ["Works night shifts at the hospital", "The invoice is due on the first of the month"]
FILLER = "The quarterly budget review covers invoices, forecasts and accounting. " * 9
FOREIGN = {
    "portuguese": ("A reunião de orçamento ficou para quinta-feira", "Qual é a cor do meu carro?"),
    "spanish": ("Mi hermana trabaja en un hospital", "¿Cuál es la capital de Perú?"),
    "french": ("Le rendez-vous chez le dentiste est jeudi", "Quelle est la couleur du vélo ?"),
    "german": ("Meine Schwester arbeitet im Krankenhaus", "Welche Farbe hat das Auto?"),
    "italian": ("Mia sorella lavora in ospedale", "Di che colore è la macchina?"),
    "dutch": ("Mijn zus werkt in het ziekenhuis", "Welke kleur heeft de fiets?"),
    "polish": ("Moja siostra pracuje w szpitalu", "Jakiego koloru jest samochód?"),
    "finnish": ("Siskoni työskentelee sairaalassa", "Missä on auto?"),
    "turkish": ("Kız kardeşim hastanede çalışıyor", "Arabanın rengi nedir?"),
    "swedish": ("Min syster jobbar på sjukhuset", "Vilken färg har bilen?"),
    "indonesian": ("Adik saya bekerja di rumah sakit", "Apa warna mobil itu?"),
    "vietnamese": ("Em gái tôi làm việc ở bệnh viện", "Chiếc xe màu gì?"),
    "russian": ("Олег любит зелёную папку", "Какая завтра погода?"),
    "chinese": ("我妹妹在医院工作", "明天天气怎么样"),
    "korean": ("민수는 차를 좋아한다", "내일 날씨 어때요"),
}


def recalled(agent, query, **params):
    return ok(agent.get("/v1/recall", query=query, **params))


def waiting(agent):
    return ok(agent.get("/v1/memories/stats"))["indexing"]["waiting"]


def vectors(service):
    return service.value("SELECT count(*) FROM memory_api.vectors")


def test_a_short_memory_is_found_by_meaning_at_once_and_says_why(agent):
    memory_id = agent.remember(PET)
    for text in OTHERS:
        agent.remember(text)

    reply = recalled(agent, ASKED, explain=True)
    [hit] = reply["results"]
    assert (hit["content"], reply["meaning"], hit["explanation"]["matched_words"]) == (
        PET,
        "used",
        [],
    )
    explained = ok(
        agent.get(f"/v1/memories/{memory_id}/explain", query=ASKED, include_embedding=True)
    )
    assert explained["explanation"]["meaning"] == hit["explanation"]["meaning"] > 0.3
    assert len(explained["embedding"]) == 384
    assert PET in agent.context(ASKED)["context_text"]
    assert agent.recall(ASKED, threshold=0.9) == []
    assert agent.results("greyhound Biscuit")[0]["score"] >= 0.9

    by_words = recalled(agent, ASKED, match="Words")
    assert (by_words["results"], by_words["meaning"]) == ([], "not_asked")
    assert agent.recall("What is the boiling point of mercury?") == []
    assert waiting(agent) == 0


def test_texts_that_the_model_may_not_read_are_not_compared_with_each_other(agent):
    for stored, _ in FOREIGN.values():
        agent.remember(stored)
    agent.remember(PET)
    for language, (stored, unrelated) in FOREIGN.items():
        reply = recalled(agent, unrelated)
        assert (reply["results"], reply["meaning"]) == ([], "unreadable"), language
        assert agent.recall(stored)[0] == stored


def test_english_with_names_and_rare_words_is_read():
    for text in (
        "allergies",
        "gluten intolerance",
        "oauth webhook",
        "pets/animals",
        "Runs on Fargate in eu-west-1",
        "Prefers pnpm over npm",
        "Uses pytest, mypy, ruff",
        "Zbigniew Wojciechowski lives in Łódź",
        "Kubernetes ingress uses nginx",
        "User is lactose intolerant",
        "Visited Rio de Janeiro",
    ):
        assert models.model().reads(text) == "yes", text


def test_an_exact_identifier_ranks_first(agent):
    exact = "Seen once on staging: ERR_CONN_42"
    for text in (
        exact,
        "The connection error ERR_CONN_43 is fixed",
        "A connection error broke the build",
    ):
        agent.remember(text)
    for query in ("ERR_CONN_42", "What causes the error ERR_CONN_42?"):
        assert agent.recall(query)[0] == exact


def test_filters_stay_exact_however_many_nearer_memories_fail_them(agent, service):
    rows = [{"content": f"Owns a dog, number {n}", "user_id": "bo"} for n in range(150)]
    rows += [{"content": f"Invoice {n} is due", "user_id": "ana"} for n in range(70)]
    agent.import_rows([*rows, {"content": PET, "user_id": "ana", "bucket": "pets"}])
    service.index_waiting()
    Writer.new(service).remember("Another owner's dog")

    assert agent.recall(ASKED, user_id="ana") == agent.recall(ASKED, bucket="pets") == [PET]
    ok(agent.forget_all(user_id="bo"))
    assert agent.recall(ASKED) == [PET]
    assert len(agent.recall(ASKED, status="deleted", limit=500)) == 150


def test_an_edit_a_redaction_and_an_erasure_change_what_is_found(agent, service):
    memory_id = agent.remember(OTHERS[0])
    ok(agent.patch(memory_id, content=PET))
    assert (agent.recall(ASKED), agent.recall("Is she a nurse?")) == ([PET], [])
    ok(agent.forget(memory_id, mode="redact"))
    assert (agent.recall(ASKED), vectors(service)) == ([], 0)
    ok(agent.forget(agent.remember(PET), mode="hard_delete"))
    assert vectors(service) == 0


def test_the_turns_of_a_session_help_each_other(agent):
    question, answer = (
        "Which instrument did you play as a child?",
        "Oh, not very well, for six years.",
    )
    agent.remember(question, session_id="one", user_id="ana")
    agent.remember("Bye for now.", session_id="two", user_id="ana")
    agent.remember(answer, session_id="one", user_id="ana", bucket="answers")
    agent.remember("Hello again.", session_id="one", user_id="bo")

    first, second = agent.results("instrument played", explain=True)
    assert (first["content"], second["content"]) == (question, answer)
    assert second["explanation"]["helped_by_session"]
    assert agent.recall("instrument played", bucket="default") == [question]


def test_a_new_fact_names_the_one_that_it_may_replace(agent, service):
    def remember(content, **arguments):
        arguments = {"content": content, "path": "p", "user_id": "marta"} | arguments
        return call_tool(service, agent.key, "remember", **arguments).json()["result"][
            "structuredContent"
        ]

    agent.remember("Marta lives in Lisbon", user_id="someone else")
    old = remember("Marta lives in Lisbon")
    assert old["similar"] == remember("Prefers dark mode in every editor")["similar"] == []

    new = remember("Marta moved to Berlin")
    assert [(each["id"], each["content"]) for each in new["similar"]] == [
        (old["id"], "Marta lives in Lisbon")
    ]
    call_tool(service, agent.key, "update_memory", memory_id=new["id"], supersedes=old["id"])

    assert agent.recall("Where does Marta live?", user_id="marta") == ["Marta moved to Berlin"]
    assert len(agent.history(new["id"])) == 2
    assert (
        "Berlin"
        not in agent.with_only(scopes.WRITE).try_remember("Marta moved", user_id="marta").text
    )
    assert agent.patch(new["id"], supersedes=new["id"]).status_code == 404
    assert agent.patch(agent.remember("No one's"), supersedes=new["id"]).status_code == 409


def test_a_long_text_is_found_by_words_meanwhile_and_then_by_any_passage(
    agent, service, monkeypatch
):
    text = f"{FILLER * 4}\n\n{(PET + ', who sleeps on the sofa. ') * 14}\n\n{FILLER * 2}"
    agent.remember(text)
    assert (agent.recall(ASKED), agent.recall("greyhound"), waiting(agent)) == ([], [text], 1)
    monkeypatch.setattr(background, "PIECES_IN_A_TURN", 2)

    assert service.index_waiting() == {
        "TextsIndexed": 1,
        "TextsWaiting": 0,
        "OldestWaitingTextAge": 0,
    }

    [hit] = agent.results(ASKED)
    assert "greyhound" in text[hit["passage_offset"] :][:600]
    assert "greyhound" in agent.context(ASKED, max_tokens=150)["context_text"]
    assert vectors(service) >= len(text) / 600


def test_knowledge_is_found_by_meaning_within_its_base(agent, service):
    base, other = agent.new_base(), agent.new_base()
    agent.new_item(base, "Staff may bring a puppy to the office.", title="Animals")
    agent.new_item(other, f"{FILLER * 3}\n\n{'Poodles and terriers need a daily walk. ' * 25}")
    agent.new_item(base, "Expenses are paid back monthly.")

    def found(**fields):
        reply = ok(agent.post("/v1/knowledge/search", {"query": "dogs", **fields}))
        return [hit["knowledge_base_id"] for hit in reply["items"]]

    assert found() == [base]
    service.index_waiting()
    assert sorted(found()) == sorted([base, other])
    assert (found(knowledge_base_id=other), found(match="words")) == ([other], [])
    ok(agent.request("DELETE", f"/v1/knowledge-bases/{other}"))
    assert vectors(service) == 2


def test_owners_take_turns_and_a_round_may_end_anywhere(agent, service, monkeypatch):
    other, turns = Writer.new(service), []
    agent.import_rows([{"content": f"Invoice number {n} is due"} for n in range(100)])
    other.import_rows([{"content": PET}])
    results = background._results

    def two_turns(texts):
        turns.append(texts)
        return results(texts) if len(turns) <= 2 else ([], True)

    with monkeypatch.context() as patched:
        patched.setattr(background, "_results", two_turns)
        assert service.index_waiting()["TextsWaiting"] == waiting(agent) == 68
    assert other.recall(ASKED) == [PET]
    assert (service.index_waiting()["TextsIndexed"], vectors(service)) == (68, 101)


@pytest.mark.parametrize("mode", ["redact", "hard_delete"])
def test_a_text_that_is_erased_while_it_is_embedded_leaves_no_vector(
    agent, service, monkeypatch, mode
):
    agent.import_rows([{"content": PET}])
    results = background._results

    def overtaken(texts):
        made = results(texts)
        ok(agent.forget_all(path="imported", mode=mode))
        return made

    monkeypatch.setattr(background, "_results", overtaken)
    service.index_waiting()
    assert (vectors(service), agent.recall("greyhound")) == (0, [])


def test_after_a_change_of_model_old_vectors_are_replaced_and_never_compared(
    agent, service, model_folder, tmp_path
):
    agent.remember(PET)
    agent.new_item(agent.new_base(), PET)
    cursor = agent.feed()["next_cursor"]
    shutil.copytree(model_folder, tmp_path / "other")
    with (tmp_path / "other/tokenizer.json").open("a") as file:
        file.write("\n")
    service.configure(EMBEDDING_MODEL=tmp_path / "other")

    assert (agent.recall(ASKED), agent.recall("greyhound"), waiting(agent)) == ([], [PET], 2)
    service.index_waiting()
    assert (agent.recall(ASKED), agent.found_items(ASKED), vectors(service)) == ([PET], [PET], 2)
    assert agent.feed(updated_after=cursor)["memories"] == []

    service.configure(EMBEDDING_MODEL="None")
    assert recalled(agent, ASKED)["meaning"] == "no_model"
    service.index_waiting()
    assert vectors(service) == 0


def test_texts_that_an_older_version_of_the_terms_indexed_are_indexed_again(
    agent, service, monkeypatch
):
    with monkeypatch.context() as patched:
        patched.setattr(terms, "VERSION", 1)
        patched.setattr(terms, "counted", lambda text: (Counter(["stale"]), 1))
        memory_id = agent.remember("JSONParser is slow")
        agent.new_item(agent.new_base(), "Use the JSONParser")
        ok(agent.forget(agent.remember("secret"), mode="redact"))
    cursor = agent.feed()["next_cursor"]

    service.index_waiting()

    assert agent.recall("parser redacted", match="words") == ["JSONParser is slow"]
    assert (
        len(ok(agent.post("/v1/knowledge/search", {"query": "parser", "match": "words"}))["items"])
        == 1
    )
    assert (agent.memory(memory_id)["version"], agent.feed(updated_after=cursor)["memories"]) == (
        1,
        [],
    )


@pytest.mark.parametrize("fault", ["missing", "raising"])
def test_when_the_model_fails_no_write_is_lost_and_the_reply_says_so(
    agent, service, monkeypatch, model_folder, fault
):
    with monkeypatch.context() as patched:
        if fault == "missing":
            service.configure(EMBEDDING_MODEL="nobody/nothing")
        else:
            patched.setattr(OnnxModel, "embed", lambda self, text: int(text))
        agent.remember(PET)
        reply = recalled(agent, "greyhound")
        assert ([hit["content"] for hit in reply["results"]], reply["meaning"]) == ([PET], "failed")
        assert service.index_waiting()["TextsWaiting"] == 1
        assert any(line.get("EmbeddingFailures") for line in service.logs)
        assert "greyhound" not in str(service.logs)

        service.db.execute("UPDATE memory_api.unindexed SET queued_at = now() - interval '2 hours'")
        findings = {each["name"]: each for each in service.operate("check")["findings"]}
        assert findings["indexer"]["outcome"] == "failed"
    service.configure(EMBEDDING_MODEL=model_folder)
    service.index_waiting()
    assert agent.recall(ASKED) == [PET]


def test_titan_is_asked_as_botocore_describes_it_and_reads_any_language(agent, service):
    service.configure(EMBEDDING_MODEL=models.TITAN, AWS_ENDPOINT_URL="http://127.0.0.1:1")
    stored, asked = "Олег любит зелёную папку", "Какой цвет ему нравится?"
    with Stubber(models.model()._client) as bedrock:
        for text in (stored, asked):
            body = json.dumps({"embedding": [0.5, -0.5] * 256, "inputTextTokenCount": 5}).encode()
            sent = {"inputText": text, "dimensions": 512, "normalize": True}
            bedrock.add_response(
                "invoke_model",
                {
                    "body": StreamingBody(io.BytesIO(body), len(body)),
                    "contentType": "application/json",
                },
                {
                    "modelId": "amazon.titan-embed-text-v2:0",
                    "body": json.dumps(sent, ensure_ascii=False, separators=(",", ":")).encode(),
                    "contentType": "application/json",
                    "accept": "application/json",
                },
            )
        bedrock.add_client_error("invoke_model", "ThrottlingException", http_status_code=429)

        agent.remember(stored)
        assert agent.recall(asked) == [stored]
        assert recalled(agent, asked)["meaning"] == "failed"
        bedrock.assert_no_pending_responses()


def test_a_model_that_is_not_the_pinned_one_is_refused(monkeypatch):
    monkeypatch.setitem(model_files.DEFAULT_SHA256, models.TOKENIZER, "0" * 64)
    with pytest.raises(model_files.ModelError, match="not the pinned file"):
        model_files.folder_of(model_files.DEFAULT_MODEL)


def test_time_words_work_over_mcp_and_do_not_hide_an_answer(agent, service):
    def asked(query):
        result = call_tool(service, agent.key, "recall", query=query).json()["result"]
        return [hit["content"] for hit in result["structuredContent"]["results"]]

    agent.remember("Deployed the billing service")
    agent.remember("Deployed the mail service", created_at="2020-06-01T00:00:00Z")
    agent.remember("Her birthday is in March 2019", created_at="2020-06-01T00:00:00Z")

    agent.remember("Whose cake was it? A birthday cake", created_at="2019-03-02T00:00:00Z")
    assert "Her birthday is in March 2019" in asked("What is in March 2019?")
    assert asked("What was deployed today?")[:2] == [
        "Deployed the billing service",
        "Deployed the mail service",
    ]

    assert asked("What was deployed in June 2020?")[0] == "Deployed the mail service"
    assert "Her birthday is in March 2019" in asked("Whose birthday is in March 2019?")


def test_near_misses_in_one_session_do_not_outrank_an_identifier(agent):
    exact = agent.remember("Ticket PROJ-1234 is about the login page")
    for n in range(1235, 1240):
        agent.remember(f"Ticket PROJ-{n} status is blocked", session_id="one")
    assert agent.results("status of ticket PROJ-1234")[0]["id"] == exact


def test_other_users_memories_do_not_crowd_out_a_similar_one(agent, service):
    agent.import_rows(
        [{"content": "Prefers window seats on flights", "user_id": n} for n in range(60)]
    )
    service.index_waiting()
    old = agent.remember("Prefers aisle seats when flying")
    new = ok(agent.try_remember("Prefers window seats on flights"), 201)
    assert [each["id"] for each in new["similar"]] == [old]


def test_a_long_item_does_not_crowd_out_the_others(agent, service, monkeypatch):
    monkeypatch.setattr("memory_api.knowledge.searching.PASSAGES_BY_MEANING", 12)
    base = agent.new_base()
    agent.new_item(base, "Staff get 25 days of paid holiday a year.")
    agent.new_item(base, "How much vacation do we get? Ask about vacation. " * 400)
    service.index_waiting()
    assert len(agent.found_items("How much vacation?")) == 2


def test_a_model_that_often_fails_still_gets_through_all_but_the_texts_it_refuses(
    agent, service, monkeypatch
):
    calls, embed = count(1), OnnxModel.embed

    def throttled(model, text):
        if next(calls) % 9 == 0 or "poison" in text:
            raise RuntimeError
        return embed(model, text)

    monkeypatch.setattr(OnnxModel, "embed", throttled)
    texts = [FILLER * 20, *(f"Invoice {n} is due" for n in range(40)), "This is poison"]
    agent.import_rows([{"content": text} for text in texts])
    assert [service.index_waiting()["TextsWaiting"] for _ in range(3)][-1] == 1


def test_a_tool_quotes_a_long_memory_where_the_words_are(agent, service):
    agent.remember(f"{FILLER * 5}Invoice INV-88213 was rejected by Dana. {FILLER * 5}")
    result = call_tool(service, agent.key, "recall", query="Who rejected INV-88213?").json()[
        "result"
    ]
    assert "INV-88213" in result["structuredContent"]["results"][0]["content"]
