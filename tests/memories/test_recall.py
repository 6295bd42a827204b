import math
import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from statistics import fmean

import pytest

from memory_api.memories import periods
from memory_api.search import ranking
from memory_api.search.scoring import WORKING_BOOST
from tests.support.writer import Writer, ok, store_at_once

# Each query must find its own memory first, among all of these.
ANSWERS = {
    "She bought two bicycles for the children": ["What did she buy for her child?", "BICYCLE"],
    "A reunião de configuração foi adiada para amanhã": [
        "Quando são as reuniões?",
        "reuniao adiada",
        "configuracoes",
        "reunia\u0303o",
    ],
    "O cafe da manha com pao e as sete": ["café da manhã", "pães"],
    "Lia ate sushi yesterday": ["ate", "What did he eat?"],
    "Paulo de Souza likes running": ["run"],
    "Linux OS upgrades keep failing": ["fail"],
    "Maria comprou dois carros": ["comprar", "carro"],
    "Rui prefere a cor azul": ["preferir", "cores"],
    "Alergia a camarões": ["camarão"],
    "Ele viajou para os países baixos": ["país"],
    "O deploy dos backends quebrou": ["backend", "quebrar"],
    "Orçamentos aprovados": ["orcamento", "quem aprovou?"],
    "用户喜欢喝绿茶，不喜欢咖啡": ["他喜欢喝什么茶？", "绿茶"],  # noqa: RUF001
    "我的猫叫小白": ["猫"],
    "来週の会議は東京のオフィスで行います": ["会議はどこですか", "ｵﾌｨｽ"],
    "회의는 서울에서 열립니다": ["서울"],
    "मुझे हिंदी पसंद है": ["हिंदी"],
    "Пользователь живёт в Москве": ["москве"],
    "Retry on ERR_CONN_42 after a pause of a second": ["err_conn_42", "what is `ERR_CONN_42`?"],
    "ERR_CONN_43": ["ERR_CONN_43"],
    "conn err, 42 times": ["42 times"],
    "部署失败errors.ERR_DISK_7:full": ["ERR_DISK_7"],
    "Call getUserName before saving": ["getusername", "user name", "get_user_name"],
    "Pinned to version 1.23": ["1.23"],
    "Pinned to version 23.1": ["23.1"],
    "Writes C++ at work": ["c++"],
    "Writes C# at work": ["C#"],
    "Her e-mail is ana@example.com": ["email", "ana@example.com"],
    "Ask the IT desk": ["Where is IT?", "it"],
    "To be or not to be": ["to be or not to be"],
    f"The digest is {'9f' * 2000}": ["9F" * 2000],
    "Enjoys hiking, Colorado, example.org, example.com": ["hike"],
    "Feeling 🎉 about the launch": ["🎉"],
}


def test_recall_finds_words_in_any_form_language_or_script(agent):
    for content in ANSWERS:
        agent.remember(content)
    asked = {query: content for content, queries in ANSWERS.items() for query in queries}
    found = {query: next(iter(agent.recall(query)), None) for query in asked}
    assert found == asked


def test_a_query_is_only_ever_text(agent):
    agent.remember("tea")
    for query in ("?!", "' OR 1=1 --", "a & !b:* | (", "\0", "%s {}", "x" * 32_768, "漢" * 30_000):
        assert agent.recall(query) == []
    assert agent.recall(" ".join(["tea", *(f"w{n}" for n in range(5000))])) == ["tea"]


def test_another_owners_memories_change_no_score(agent, service):
    agent.remember("green tea")
    agent.remember("black coffee")
    before = agent.results("green coffee beans")
    stranger = Writer.new(service)
    for n in range(5):
        stranger.remember(f"green beans {n}")
    assert agent.results("green coffee beans") == before
    assert all(0 < memory["score"] == memory["similarity"] < 1 for memory in before)


def test_a_memory_can_win_on_the_strength_of_common_words(agent):
    texts = ["rare w4 w5 w6", *["rare"] * 30, *["w1 w2 w3", "w4 w5 w6"] * 1100]
    store_at_once(
        agent.service.db,
        agent.owner,
        [{"content": text, "path": "p", "bucket": "b"} for text in texts],
    )
    assert agent.recall("rare w1 w2 w3 w4 w5 w6", limit=1) == texts[:1]


def test_ranking_equals_bm25_worked_out_for_every_memory(agent):
    """The routines skip memories that cannot win. That must never change the answer."""
    chance = random.Random(7)
    vocabulary = [f"w{n}" for n in range(200)]
    weights = [1 / (rank + 1) for rank in range(200)]

    def text(most):
        return " ".join(chance.choices(vocabulary, weights, k=chance.randint(1, most)))

    stored = [
        {
            "content": text(chance.choice([4, 15, 60])),
            "path": "p",
            "bucket": chance.choices(["common", "some", "rare"], [90, 9, 1])[0],
            "memory_type": chance.choices(["semantic", "working"], [19, 1])[0],
        }
        for _ in range(3000)
    ]
    store_at_once(agent.service.db, agent.owner, stored)
    counts = [Counter(memory["content"].split()) for memory in stored]
    holders = Counter(word for each in counts for word in each)
    average = fmean(each.total() for each in counts)

    def score(held, query):
        idf = {w: math.log(1 + (3000 - holders[w] + 0.5) / (holders[w] + 0.5)) for w in query}
        norm = ranking.K1 * (1 - ranking.B + ranking.B * held.total() / average)
        raw = sum(idf[w] * held[w] * (ranking.K1 + 1) / (held[w] + norm) for w in query)
        return raw / sum(idf.values())

    for _ in range(60):
        query = {*text(14).split(), *chance.sample(vocabulary, chance.randint(0, 2))}
        bucket = chance.choice(["%", "%", "common", "some", "rare"])
        limit, boosted = chance.choice([1, 10, 10, 200]), chance.random() < 0.3
        threshold = chance.choice([0, 0, 0, 0.5])
        boost = {"semantic": 1, "working": WORKING_BOOST if boosted else 1}
        scores = (
            1 - 0.1 ** (score(held, query) * boost[memory["memory_type"]])
            for held, memory in zip(counts, stored, strict=True)
            if bucket in ("%", memory["bucket"]) and not query.isdisjoint(held)
        )
        expected = sorted((each for each in scores if each >= threshold), reverse=True)[:limit]
        found = agent.results(
            " ".join(query), bucket=bucket, limit=limit, prefer_working=boosted, threshold=threshold
        )
        assert [memory["score"] for memory in found] == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("query", ["tea", "*"])
def test_each_filter_is_applied(agent, query):
    agent.remember("tea 1", "a/b", bucket="work", scope="s", memory_type="episodic")
    agent.remember("tea 2", "a/bc", bucket="home", memory_type="working")
    ok(agent.forget(agent.remember("tea 3", "a_b")))
    for filters, expected in (
        ({"path": "%", "bucket": "%", "scope": "%", "memory_type": "auto"}, "12"),
        ({"path": "a/b"}, "1"),
        ({"path": "a/b%"}, "12"),
        ({"path": "a_*", "status": "all"}, "3"),
        ({"bucket": "home"}, "2"),
        ({"scope": "s"}, "1"),
        ({"memory_type": "episodic"}, "1"),
        ({"status": "deleted"}, "3"),
        ({"status": "%"}, "123"),
    ):
        assert "".join(sorted(found[-1] for found in agent.recall(query, **filters))) == expected


def test_options_change_the_order_and_the_cut(agent):
    agent.remember("green tea is a fine drink", memory_type="working")
    agent.remember("green tea")
    agent.remember("tea")
    best = agent.results("green teas", explain=True)
    assert [m["explanation"]["matched_words"] for m in best] == [["green", "teas"]] * 2 + [["teas"]]
    assert best[0]["content"] == "green tea"
    assert len(agent.recall("green tea", threshold=best[1]["score"])) == 2
    for query in ("green tea", "*"):
        assert agent.recall(query, prefer_working=True, limit=1) == ["green tea is a fine drink"]
    assert agent.recall("beverage", hypothetical_answer="a drink") == ["green tea is a fine drink"]


def test_time_filters_follow_the_axis_that_is_asked_for(agent, service):
    old = agent.remember("tea old")
    service.pass_time(days=2)
    agent.remember("tea new")
    service.pass_time(days=2)
    ok(agent.patch(old, importance=1))
    day = {n: (datetime.now(UTC) + timedelta(days=n)).isoformat() for n in (-1, 1, 3)}
    split = {"temporal_axis_mode": "split_filter_created_order_updated"}
    for query in ("tea", "*"):
        assert agent.recall(query, since=day[1]) == ["tea new"]
        assert agent.recall(query, until=day[1]) == ["tea old"]
        assert agent.recall(query, since=day[3], temporal_axis_mode="updated_at") == ["tea old"]
        assert agent.recall(query, time_order="asc") == ["tea old", "tea new"]
        assert agent.recall(query, time_order="asc", until=day[3], **split) == [
            "tea new",
            "tea old",
        ]
    log = {"query_mode": "activity_log", "since": day[-1], "until": day[3]}
    assert agent.recall("what happened?", **log) == ["tea new", "tea old"]


def test_days_are_the_owners_own(agent, service):
    agent.remember("tea")
    service.db.execute("UPDATE memory_api.memories SET created_at = '2026-03-01T20:00:00Z'")
    tokyo, now = {"owner_timezone": "Asia/Tokyo"}, {"reference_time": "2026-03-03T01:00:00Z"}
    assert agent.recall("tea", since="2026-03-02") == []
    assert agent.recall("tea", since="2026-03-02", **tokyo) == ["tea"]
    assert agent.recall("What did I do yesterday?", **now) == []
    assert agent.recall("tea yesterday", **now) == agent.recall("tea last month", **now) == ["tea"]
    found = ok(agent.get("/v1/recall", query="What did I do yesterday?", **now, **tokyo))
    assert len(found["results"]) == 1
    assert found["time_window"] == {
        "since": "2026-03-01T15:00:00Z",
        "until": "2026-03-02T15:00:00Z",
    }


@pytest.mark.parametrize(
    ("query", "since", "until"),
    [
        ("dentist since yesterday", "2026-03-02", None),
        ("dentista desde a semana passada", "2026-02-23", None),
        ("dentist before today", None, "2026-03-03"),
        ("dentist after last month", "2026-03-01", None),
        ("dentista até ontem", None, "2026-03-03"),
        ("the day before yesterday", "2026-03-01", "2026-03-02"),
        ("上周的会议", "2026-02-23", "2026-03-02"),
        ("the last week of July", None, None),
        ("目前天气怎么样", None, None),
        ("日本周末旅行", None, None),
    ],
)
def test_a_period_is_read_with_the_words_around_it(query, since, until):
    period = periods.named_in(query, datetime(2026, 3, 3, 12, tzinfo=UTC), None) or (None, None)
    assert [moment and moment.date().isoformat() for moment in period[:2]] == [since, until]


def test_a_recall_that_could_not_weigh_every_match_says_so(agent, monkeypatch):
    def recalled(query):
        reply = ok(agent.get("/v1/recall", query=query, limit=50))
        return [hit["content"] for hit in reply["results"]], reply["truncated"]

    agent.import_rows([{"content": "rare tea"}] + [{"content": f"tea {n}"} for n in range(20)])
    assert (len(recalled("rare tea")[0]), recalled("rare tea")[1]) == (21, False)
    monkeypatch.setattr(ranking, "MOST_POSTINGS", 10)

    found, truncated = recalled("rare tea")
    assert (found[0], len(found) <= 10, truncated) == ("rare tea", True, True)
    assert recalled("rare") == (["rare tea"], False)


def test_a_recall_says_when_it_has_not_read_all_of_its_query(agent):
    def is_truncated(words):
        query = " ".join(f"x{a}x{b}x" for a in "bcdfghjklmnpqrstvwz" for b in "bcdfghjklmnpqrstvwz")
        return ok(agent.get("/v1/recall", query=query[: 6 * words]))["truncated"]

    assert (is_truncated(ranking.MOST_WORDS), is_truncated(ranking.MOST_WORDS + 1)) == (False, True)
