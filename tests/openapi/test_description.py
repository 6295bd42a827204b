"""The description is valid, and has the template's routes."""

import re
import subprocess
import sys
from importlib.metadata import packages_distributions

import pytest
from openapi_spec_validator import OpenAPIV31SpecValidator

from memory_api.api import rest
from memory_api.console import site
from memory_api.limits import budgets
from memory_api_cli.server import application
from memory_api_cli.server.events import http_event
from tests.openapi.contract import DOCUMENT, OPERATIONS, SERVED, resolved, validate


def nodes(node):
    """Every object in the document."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from nodes(child)


def test_it_is_valid_openapi_3_1():
    assert [error.message for error in OpenAPIV31SpecValidator(DOCUMENT).iter_errors()] == []


def test_it_has_exactly_the_routes_that_are_served():
    own = {key for key, function in application.routes().items() if function != "data_plane"}
    # These only give a 404 in the read API's shape.
    own -= {application.DEFAULT_ROUTE, "ANY /v1/owners/{proxy+}"}
    # This is /mcp with a slash after it.
    own -= {"ANY /mcp/{proxy+}"}
    # The console's pages are for people. Of the routes under it, programs call only one.
    own -= {"GET /", "GET /console", "ANY /console/{proxy+}"}
    own -= {"GET /oauth/sign-in", "GET /oauth/signed-in"}
    own |= {site.LINKS}
    assert SERVED.keys() == own | rest.ROUTES.keys()


def test_an_agent_operation_is_listed_once_and_names_its_aliases():
    listed = [id(rest.ROUTES[key]) for key in OPERATIONS if key in rest.ROUTES]
    assert len(listed) == len(set(listed))
    assert "`GET /v1/memories/search`" in OPERATIONS["GET /v1/recall"]["description"]


def test_the_gateway_sends_every_declared_operation_to_the_data_plane():
    for key in rest.ROUTES:
        assert application.routes()[http_event(*key.split())["routeKey"]] == "data_plane", key


def test_every_operation_and_parameter_is_explained():
    tags = {tag["name"] for tag in DOCUMENT["tags"]}
    for key, operation in OPERATIONS.items():
        assert all(operation[word] for word in ("summary", "description", "tags")), key
        assert set(operation["tags"]) <= tags, key
        assert all(each["description"] for each in operation.get("parameters", ())), key


def test_every_example_fits_its_schema():
    examples = [(node["example"], node["schema"]) for node in nodes(DOCUMENT) if "example" in node]
    examples += [(each, node) for node in nodes(DOCUMENT) for each in node.get("examples", ())]
    assert len(examples) > 100
    for example, schema in examples:
        validate(example, schema)


def test_every_component_is_used():
    used = {node["$ref"] for node in nodes(DOCUMENT) if "$ref" in node}
    kinds = ("schemas", "responses", "headers")
    assert used == {f"#/components/{k}/{name}" for k in kinds for name in DOCUMENT["components"][k]}


def test_every_reply_with_named_fields_is_closed_unless_an_rfc_has_the_rest():
    waiting, seen = [operation["responses"] for operation in OPERATIONS.values()], set()
    while waiting:
        for node in nodes(waiting.pop()):
            if "$ref" in node and node["$ref"] not in seen:
                seen.add(node["$ref"])
                waiting.append(resolved(node))
            if "properties" in node and node["additionalProperties"] is not False:
                assert node["description"].startswith("RFC"), node


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_it_is_served_to_anyone_on_any_origin(service, encoding):
    headers = {"accept-encoding": encoding, "origin": "https://editor.example"}
    reply = service.get("/openapi.json", headers)
    assert reply.json() == DOCUMENT
    assert reply.headers["access-control-allow-origin"] == "*"


def test_one_address_cannot_download_the_docs_without_end(service):
    for _ in range(budgets.DOCS_REQUESTS_PER_MINUTE):
        assert service.get("/openapi.json").status_code == 200
    assert service.get("/docs").status_code == 429
    assert service.get("/docs", source_ip="192.0.2.1").status_code == 200


def loaded_by_access(*statements):
    script = [
        "import sys",
        "at_start = set(sys.modules)",
        "import app",
        *statements,
        "print(*sys.modules.keys() - at_start)",
    ]
    command = [sys.executable, "-c", "\n".join(script)]
    folder = application.ROOT / "functions/access"
    return set(subprocess.check_output(command, cwd=folder, text=True).split())


def test_no_other_route_loads_what_builds_the_description():
    assert [name for name in loaded_by_access() if "openapi" in name] == []
    for_docs = loaded_by_access("from memory_api.api.openapi import routes", "routes._page()")
    assert {"pydantic", "memory_api.api.catalog"}.isdisjoint(for_docs)


def test_building_it_needs_only_what_the_shared_layer_has():
    layer = (application.ROOT / "requirements/layer.txt").read_text()
    building = loaded_by_access("from memory_api.api.openapi import document", "document.build()")
    providers = packages_distributions()
    needed = {
        distribution.lower().replace("_", "-")
        for module in building - loaded_by_access()
        for distribution in providers.get(module, ())
    }
    assert "pydantic" in needed
    assert needed <= set(re.findall(r"(.+)==", layer))
