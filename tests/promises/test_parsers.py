"""Properties of everything that we parse ourselves. `make fuzz` runs them for much longer."""

import copy
import hmac
import json
import os
import re
import time
from datetime import UTC, timedelta, timezone
from urllib.parse import quote

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memory_api.chain import accounts, walrus
from memory_api.chain.client import chain
from memory_api.errors import ChainUnavailable
from memory_api.feed import cursor as cursors
from memory_api.web import endpoint
from memory_api_cli.local.ledger import Blob
from memory_api_common import base64url
from memory_api_common.addresses import parse_address
from tests.support.service import TOKEN_SECRET, b64, make_cursor, open_cursor

FUZZ_EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "0"))

checked = settings(
    max_examples=FUZZ_EXAMPLES or 80,
    derandomize=not FUZZ_EXAMPLES,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

any_text = st.text(st.characters(), max_size=80)
offsets = st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))
moments = st.datetimes(timezones=offsets).map(lambda moment: moment.isoformat())
edges = st.sampled_from(
    [
        *(n for bits in (31, 32, 53, 63, 64, 256) for n in (2**bits - 1, 2**bits, -(2**bits))),
        *("", "\0", "\ud800", "0", "-1", "1e400", "9" * 78, "9" * 5000, "true", "null", "0x"),
        *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59.9999999-23:59", "2026-12-31T23:59:60Z"),
        *("1970-01-01T00:00:00Z", "2026-01-01T00:00:00", "infinity"),
    ]
)  # fmt: skip
scalars = st.none() | st.booleans() | st.integers() | st.floats() | any_text | moments | edges
any_json = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(any_text, inner), max_leaves=4
)
MISSING = object()


@st.composite
def mistyped(draw, text):
    """The text, with a stretch of it replaced or in the other case."""
    start = draw(st.integers(0, len(text)))
    end = start + draw(st.integers(0, 3))
    slips = st.sampled_from(["", " ", "=", ".", "A", "0", "\n", text[start:end].swapcase()])
    return text[:start] + draw(slips | any_text) + text[end:]


@st.composite
def altered(draw, value, replacements=any_json):
    """The JSON value with one part removed or replaced, and the path to that part."""
    value, path = copy.deepcopy(value), draw(st.sampled_from(list(_paths(value))))
    holder = value
    for step in path[:-1]:
        holder = holder[step]
    replacement = draw(st.just(MISSING) | replacements)
    if replacement is MISSING:
        del holder[path[-1]]
    else:
        holder[path[-1]] = replacement
    return value, path


def _paths(value):
    steps = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for step in steps:
        yield (step,)
        yield from ((step, *rest) for rest in _paths(value[step]))


@pytest.fixture
def ask(service, monkeypatch):
    """Sends a GET. No input may give a 5xx, or get a line break into a header."""
    monkeypatch.setattr(endpoint, "REFUSAL_SECONDS", 0)
    service.configure(
        CHAIN_UNKNOWN_LOOKUPS_PER_MINUTE=10**9,
        ALLOWED_ORIGINS="https://a.test",
        TRUSTED_PROXY_HOPS=1,
    )

    def ask(target, headers):
        service.logs.clear()
        response = service.get(target, headers)
        assert response.status_code < 500, service.logs
        assert all(re.fullmatch("[ -~]*", value) for value in response.headers.values())
        return response

    return ask


@checked
@given(st.integers(0, 2**256 - 1), st.sampled_from(["{:x}", "0x{:064x}", " 0X{:X}\n", "{:064X}"]))
def test_every_spelling_of_an_address_gives_the_same_one(number, spelling):
    assert parse_address(spelling.format(number)) == f"0x{number:064x}"


@checked
@given(any_text | mistyped("0x" + "a1" * 32))
def test_an_address_is_the_number_that_was_written_or_nothing(text):
    if (address := parse_address(text)) is not None:
        assert text.strip().isascii()
        assert address == f"0x{int(text.strip(), 16):064x}"
        assert len(address) == 66


@checked
@given(st.binary(), st.data())
def test_base64url_has_one_spelling_for_any_bytes(value, data):
    text = base64url.encode(value)
    other = data.draw(mistyped(text))

    assert base64url.decode(text) == value
    try:
        assert other == text or base64url.decode(other) != value
    except ValueError:
        assert other != text


@checked
@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=255),
    st.integers(0, 2**57),
)
def test_a_cursor_keeps_any_id_and_every_microsecond(name, microseconds):
    stamp = cursors.Cursor(updated_at=cursors.START_OF_FEED).stamp + timedelta(0, 0, microseconds)
    cursor = cursors.Cursor(
        updated_at=stamp.astimezone(UTC).isoformat(), id=name, snapshot_at=stamp, scope="s"
    )

    decoded = cursors.decode(cursors.encode(cursor), "memories", "s")

    assert (decoded, decoded.stamp) == (cursor, stamp)


@pytest.mark.parametrize("route", ["memories", "namespaces"])
def test_a_damaged_cursor_is_a_400_or_a_page_of_the_callers_own(service, user, ask, route):
    for number in range(4):
        user.store(f"m{number}", namespace=f"n{number}")
    service.new_user().store("foreign", namespace="foreign")
    real = user.page(route, limit=2)["next_cursor"]
    changed = altered(open_cursor(real), any_json | moments).map(lambda pair: make_cursor(pair[0]))

    @checked
    @given(changed | changed | mistyped(real) | st.binary().map(b64) | any_json.map(make_cursor))
    def check(cursor):
        target = f"{user.path(route)}?limit=1&updated_after={quote(cursor, errors='surrogatepass')}"
        response = ask(target, user.bearer(expires_at=2**40))
        assert response.status_code in (200, 400)
        assert "foreign" not in response.text
        if following := response.json().get("next_cursor"):
            assert user.get(user.path(route, updated_after=following)).status_code == 200

    check()


def test_any_query_string_is_a_200_or_a_400(user, ask):
    user.store()
    names = st.sampled_from(["limit", "start", "namespace", "updated_after"]) | any_text
    values = scalars.map(str) | st.sampled_from(["now", "%", "%00", "%ff", "%ED%A0%80"])
    pairs = st.lists(st.tuples(names, values).map("=".join), max_size=3)

    @checked
    @given(pairs.map("&".join), st.sampled_from(["memories", "namespaces"]))
    def check(query, route):
        target = f"{user.path(route)}?{query}"
        assert ask(target, user.bearer(expires_at=2**40)).status_code in (200, 400)

    check()


def test_a_token_or_api_key_with_any_change_is_refused(service, user, ask):
    real = [user.token(expires_at=2**40), service.new_key("memory:read", owner=user.owner).key]

    @checked
    @given(st.sampled_from(real).flatmap(mistyped) | any_text)
    def check(token):
        response = ask(user.path(), {"authorization": f"Bearer {token}"})
        assert response.status_code == (200 if token.strip() in real else 401)

    check()


def test_a_signed_token_works_only_if_its_claims_are_right(user, ask):
    real = open_cursor(user.token(expires_at=2**40).partition(".")[0])

    @checked
    @given(altered(real))
    def check(change):
        claims, _ = change
        payload = make_cursor(claims)
        signature = b64(hmac.digest(TOKEN_SECRET.encode(), payload.encode(), "sha256"))
        status = ask(user.path(), {"authorization": f"Bearer {payload}.{signature}"}).status_code
        assert status in (200, 401, 403)
        if status == 200:
            assert (claims["owner_address"], claims["audience"]) == (user.owner, "memwal")
            assert "memories.read" in claims["permissions"]
            assert claims["expires_at"] > time.time() - 60

    check()


def test_a_signed_header_with_any_change_of_meaning_is_refused(user, ask):
    @checked
    @given(st.sampled_from(sorted(user.sign("/"))), mistyped("#" * 8), st.integers(0, 128))
    def check(name, pattern, place):
        headers = user.sign(user.path())
        real = headers[name]
        place %= len(real)
        kept = iter(real[place : place + 8])
        slip = "".join(next(kept, "") if letter == "#" else letter for letter in pattern)
        sent = real[:place] + slip + real[place + 8 :]
        if ask(user.path(), headers | {name: sent}).status_code == 200:
            is_hex = name in ("x-public-key", "x-signature")
            plain = "".join(sent.lower().split()).removeprefix("0x") if is_hex else sent.strip()
            assert plain == real

    check()


def test_whatever_a_key_signs_is_served_or_refused_cleanly(user, ask):
    signable = (scalars.map(str) | mistyped("12345678-1234-4234-8234-123456789abc")).map(
        lambda text: text.encode(errors="replace").decode().strip()
    )

    @checked
    @given(st.sampled_from(["timestamp", "nonce", "account_id"]), signable)
    def check(name, value):
        status = ask(user.path(), user.sign(user.path(), **{name: value})).status_code
        assert status in (200, 401)
        if status == 200 and name == "timestamp":
            assert abs(int(value) - time.time()) < 400
        if status == 200 and name == "account_id":
            assert value == ""

    check()


def test_no_other_header_changes_the_page(user, ask):
    user.store_many(20)
    page = user.page()["memories"]
    examples = {
        "accept-encoding": "gzip;q=0.5, *;q=0",
        "origin": "https://a.test",
        "x-request-id": "abc-123",
        "x-correlation-id": "abc-123",
        "x-forwarded-for": "2001:db8::1, 192.0.2.1",
    }
    values = {name: mistyped(text) | any_text for name, text in examples.items()}

    @checked
    @given(st.fixed_dictionaries({}, optional=values))
    def check(headers):
        assert ask(user.path(), user.sign(user.path()) | headers).json()["memories"] == page

    check()


CHAIN_READS = {
    "account": lambda source, user: accounts.read_account(source, user.account_id, _soon())[0],
    "registry": lambda source, user: accounts.read_registry_table(source, _soon()),
    "account id": lambda source, user: accounts.read_account_id(
        source, user.table, user.owner, _soon()
    ),
    "clock": lambda source, user: walrus.read_clock(source, _soon()),
    "blobs": lambda source, user: walrus.read_blobs(source, user.owner, None, _soon()),
}
# Only a null here, or another type's name, is how Sui says that there is no such thing.
MEANS_NOT_FOUND = ("object", "asMoveObject", "dynamicField", "repr", "type")


def _soon():
    return time.monotonic() + 60


@pytest.mark.parametrize("name", CHAIN_READS)
def test_a_damaged_chain_reply_is_an_outage_and_never_a_no(service, user, monkeypatch, name):
    service.ledger.add_blobs(user.owner, [Blob(b64(bytes([n] * 32)), 50) for n in (1, 2)])
    user.table = accounts.read_registry_table(chain(), _soon())
    replies = []
    service.chain.tamper = lambda answer, *_: replies.append(answer) or answer
    truth = CHAIN_READS[name](chain(), user)
    real = replies[0]
    # The reply's checkpoint must not go stale in a long run.
    real["data"].get("checkpoint", {})["timestamp"] = "2999-01-01T00:00:00Z"
    whole = json.dumps(real)

    def read(text):
        monkeypatch.setattr(
            chain(), "_first_answer", lambda *_: text.encode(errors="surrogatepass")
        )
        return CHAIN_READS[name](chain(), user)

    @checked
    @given(altered(real), st.integers(0, len(whole) - 1))
    def check(change, cut):
        reply, path = change
        with pytest.raises(ChainUnavailable):
            read(whole[:cut])
        with pytest.raises(ChainUnavailable):
            read(json.dumps(real | {"errors": [{"message": "x"}]}))
        try:
            result = read(json.dumps(reply))
        except ChainUnavailable:
            return
        assert result is not None or path[-1] in MEANS_NOT_FOUND
        if name == "account" and result:
            # It goes through Redis next, and decides who gets in.
            assert msgspec.json.decode(msgspec.json.encode(result), type=type(truth)) == result
            sent = reply["data"]["object"]["asMoveObject"]["contents"]["json"]
            assert result.active is sent["active"]
            assert (result.id, result.owner) == (truth.id, truth.owner)

    check()
