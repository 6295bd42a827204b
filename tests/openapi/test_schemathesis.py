"""Schemathesis, over HTTP, with credentials and ids that get it past the 401 and the 404."""

import os
from collections import Counter, defaultdict
from urllib.parse import urlencode

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, assume, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from memory_api.auth import scopes
from memory_api_cli.server import gateway
from tests.openapi.contract import DOCUMENT, SERVED
from tests.openapi.world import World

pytestmark = pytest.mark.slow

# For each operation, both of valid requests and of invalid ones. `make fuzz-api` sets it.
LONG_RUN = int(os.environ.get("SCHEMATHESIS_EXAMPLES", "0"))
# Not the checks that every request outside the schema is refused, and every one inside accepted:
# the API takes any letter case and blank fields, and has rules that span several fields.
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
# A longer one never reaches a function: the gateway refuses it, in its own words.
LONGEST_QUERY_STRING = 10_000
# A made-up value of one of these ends the request early.
UNGUESSABLE = {
    "owner", "team_id", "knowledge_base_id", "updated_after", "owner_timezone", "since", "until",
    "client_id", "code", "code_verifier", "redirect_uri", "resource", "form_token", "api_key",
    "confirmation_token", "device_code", "operation", "scopes", "signed_in_with", "cursor", "url",
    "expires_before", "invitee",
}  # fmt: skip


def grounded(generated, real):
    if not isinstance(generated, dict):
        return generated
    kept = {name: value for name, value in generated.items() if name not in UNGUESSABLE}
    return kept | {name: value for name, value in (real or {}).items() if name in UNGUESSABLE}


def send(world, call, case, session):
    def sign(request):
        body = request.body or b""
        body = body.encode() if isinstance(body, str) else body
        # Only the key that it came of may replace a key.
        is_widened = "ApiKey" in call.security and not call.key.endswith("/replace")
        security = {"ApiKey": scopes.ALL} if is_widened else call.security
        request.headers.update(call.headers)
        request.headers.update(
            world.credentials(security, request.method, request.path_url, body, call.temporary)
        )
        return request

    reply = case.call(session=session, auth=sign, allow_redirects=False, timeout=30)
    # A body past Lambda's limit never reaches a function either.
    if not (reply.status_code == 413 and len(reply.request.body) > gateway.MOST_BODY_BYTES):
        case.validate_response(reply, checks=CHECKS)
    return reply.status_code


def explore(world, key, operation, mode, session, seen):
    @settings(
        max_examples=LONG_RUN or 15,
        derandomize=not LONG_RUN,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(mode))
    def run(case):
        """Each case goes as it was generated, and again with real ids."""
        assume(len(urlencode(case.query or {}, doseq=True)) < LONGEST_QUERY_STRING)
        call = world.call(key)
        seen[send(world, call, case, session)] += 1
        # A form's token holds only for the query that its page had.
        parts = {"query": call.query if call.form else grounded(case.query, call.query)}
        if case.media_type:
            parts["body"] = grounded(case.body, call.form or call.body)
            parts["media_type"] = case.media_type
        real = operation.Case(path_parameters=call.path, headers=dict(case.headers), **parts)
        seen[send(world, call, real, session)] += 1

    run()


def test_generated_requests_get_only_described_replies(service, monkeypatch, url, subtests):
    world = World(service, monkeypatch)
    config = schemathesis.Config.from_dict(
        {"base-url": url, "generation": {"with-security-parameters": False}}
    )
    paths = defaultdict(dict)
    for key, described in SERVED.items():
        method, path = key.split()
        paths[path][method.lower()] = described
    schema = schemathesis.openapi.from_dict(DOCUMENT | {"paths": dict(paths)}, config=config)
    seen = defaultdict(Counter)
    with requests.Session() as session:
        session.trust_env = False
        for key, described in SERVED.items():
            if " /api/v1/" in key and not LONG_RUN:
                continue
            method, path = key.split()
            takes_input = described.get("parameters") or "requestBody" in described
            with subtests.test(key):
                for mode in GenerationMode if takes_input else [GenerationMode.POSITIVE]:
                    explore(world, key, schema[path][method], mode, session, seen[key])
                print(key, dict(sorted(seen[key].items())))
                best = 405 if key in ("GET /mcp", "DELETE /mcp") else 399
                assert min(seen[key]) <= best, "nothing got through"

    total = sum(seen.values(), Counter())
    print(total.total(), "requests:", dict(sorted(total.items())))
    assert total[200] + total[201] > total.total() / 4
