"""GET /openapi.json, and GET /docs: Swagger UI, which Powertools already puts in the layer."""

from functools import cache
from importlib.resources import files
from pathlib import Path

import msgspec

from memory_api.limits import budgets, limiter
from memory_api.process import once_per_process
from memory_api.web.content_policy import source_hash
from memory_api.web.messages import Request, Response

_VIEWER = Path(__file__).with_name("viewer")
_CACHED = {"cache-control": "public, max-age=300"}


def description(request: Request) -> Response:
    _meter(request)
    # It is public, so that tools on any origin may read it.
    return Response(_compact(), headers=_CACHED | {"access-control-allow-origin": "*"})


def page(request: Request) -> Response:
    _meter(request)
    html, policy = _page()
    headers = {"content-security-policy": policy, "referrer-policy": "same-origin"}
    return Response(html, content_type="text/html; charset=utf-8", headers=_CACHED | headers)


def _meter(request: Request) -> None:
    limiter.meter(request, [budgets.docs(request.client_address)])


@once_per_process
def _compact() -> str:
    # This loads every operation, which `/docs` has no need of.
    from memory_api.api.openapi import document

    return msgspec.json.encode(document.build()).decode()


@cache
def _page() -> tuple[str, str]:
    """The whole viewer in one reply, and a policy that lets nothing else run."""
    # By its path: importing that package would load all of Powertools' router.
    swagger = files("aws_lambda_powertools") / "event_handler/openapi/swagger_ui"
    style, script = (
        f"{(swagger / theirs).read_text('utf-8')}\n{(_VIEWER / ours).read_text('utf-8')}"
        for theirs, ours in (
            ("swagger-ui.min.css", "style.css"),
            ("swagger-ui-bundle.min.js", "start.js"),
        )
    )
    # In a page, this text would change where the script ends. JavaScript reads both alike.
    script = script.replace("<!--", r"\x3C!--")
    policy = (
        f"default-src 'none'; script-src {source_hash(script)};"
        f" style-src {source_hash(style)}; img-src data:;"
        " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return (_VIEWER / "page.html").read_text("utf-8").format(style=style, script=script), policy
