"""HTML that runs no script, cannot be framed, and keeps every value text."""

import unicodedata
from pathlib import Path

import jinja2

from memory_api.errors import ApiError, OverBudget
from memory_api.web.content_policy import source_hash
from memory_api.web.messages import Request, Response

LONGEST_NAME = 80

_TEMPLATES = Path(__file__).with_name("templates")
_STYLE = (_TEMPLATES / "style.css").read_text()
_HEADERS = {
    # No form-action: browsers apply it to the redirect back to the client too.
    "content-security-policy": (
        f"default-src 'none'; style-src {source_hash(_STYLE)}; base-uri 'none';"
        " frame-ancestors 'none'"
    ),
    "x-frame-options": "DENY",
    # Under no-referrer, a browser would also hide the form's Origin from us.
    "referrer-policy": "same-origin",
}

_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_TEMPLATES), autoescape=True, undefined=jinja2.StrictUndefined
)


def page(template: str, status: int = 200, **values: object) -> Response:
    html = _environment.get_template(f"{template}.html").render(style=_STYLE, **values)
    return Response(html, status, "text/html; charset=utf-8", dict(_HEADERS))


def notice(title: str, text: str) -> Response:
    return page("notice", title=title, text=text, next_step=None)


def error_page(error: ApiError, request: Request) -> Response:
    if isinstance(error, OverBudget):
        next_step = f"Wait {error.retry_after} seconds, then reload this page."
    elif error.status >= 500:
        next_step = (
            "Reload this page in a moment. If it goes on, give whoever runs this server the request"
            f" id {request.id}."
        )
    else:
        next_step = (
            "Go back to the app or agent, and start connecting again. If that fails too, remove"
            " this server from the app and add it afresh."
        )
    # An outage's own message is advice for programs.
    text = "The server could not answer." if error.status >= 500 else error.message
    return page("notice", error.status, title="That did not work", text=text, next_step=next_step)


def shown_name(name: str) -> str:
    """A name that its bearer chose: short, and without characters that hide or reorder text."""
    visible = "".join(c for c in " ".join(name.split()) if unicodedata.category(c)[0] != "C")
    return visible if len(visible) <= LONGEST_NAME else f"{visible[:LONGEST_NAME]}…"
