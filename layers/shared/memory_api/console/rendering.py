"""HTML that runs only our own scripts, cannot be framed, and keeps every value text."""

from datetime import datetime
from functools import cache
from pathlib import Path

import jinja2
import msgspec

from memory_api.shown_names import shown_name
from memory_api.web.content_policy import source_hash
from memory_api.web.messages import Request, Response

HOME = "/console"
# Unchanged from the htmx.org package, which is under the Zero-Clause BSD licence.
SCRIPT = "htmx-2.0.11.min.js"

_STATIC = Path(__file__).with_name("static")


def short_id(text: str) -> str:
    """An address or a public key by its ends. Any other name stays whole."""
    is_hex = len(text) >= 64 and not text.removeprefix("0x").strip("0123456789abcdef")
    return f"{text[:8]}…{text[-4:]}" if is_hex else shown_name(text)


def _day(time: str) -> str:
    moment = datetime.fromisoformat(time)
    return f"{moment.day} {moment:%b %Y}"


_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters |= {
    "as_json": lambda value: msgspec.json.format(msgspec.json.encode(value)).decode(),
    "day": _day,
    "number": "{:,}".format,
    "short_id": short_id,
}


def page(template: str, status: int = 200, /, **values: object) -> Response:
    """A page by itself, which runs no script."""
    # No form-action: browsers apply it to the consent page's redirect back to the app too.
    return _render(template, status, _inline("base.css"), "", values)


def console_page(template: str, status: int = 200, /, **values: object) -> Response:
    own_script, own_hash = _inline("console.js")
    allowed = f" script-src 'self' {own_hash}; connect-src 'self'; form-action 'self';"
    values |= {"script": f"{HOME}/{SCRIPT}", "own_script": own_script}
    return _render(template, status, _inline("base.css", "console.css"), allowed, values)


def notice(title: str, text: str, status: int = 200, **more: object) -> Response:
    usual = {"next_step": None, "way_on": None, "unsaved": None}
    return page("notice", status, title=title, text=text, **usual | more)


def redirect(location: str) -> Response:
    return Response(status=303, headers={"location": location})


def script(request: Request) -> Response:
    # Its name changes with its version.
    kept = {"cache-control": "public, max-age=31536000, immutable"}
    return Response((_STATIC / SCRIPT).read_text("utf-8"), 200, "text/javascript", kept)


@cache
def _inline(*names: str) -> tuple[str, str]:
    """Inline, so that a page is one request. It comes with its hash, for the content policy."""
    text = "".join((_STATIC / name).read_text("utf-8") for name in names)
    return text, source_hash(text)


def _render(
    template: str, status: int, style: tuple[str, str], allowed: str, values: dict[str, object]
) -> Response:
    # htmx parses a refusal's page, and its style, under the policy of the page that asked.
    styles = " ".join(dict.fromkeys((style[1], _inline("base.css")[1])))
    headers = {
        "content-security-policy": (
            f"default-src 'none'; style-src {styles}; img-src data:;{allowed} base-uri 'none';"
            " frame-ancestors 'none'"
        ),
        "x-frame-options": "DENY",
        # Under no-referrer, a browser would also hide the form's Origin from us.
        "referrer-policy": "same-origin",
    }
    html = _environment.get_template(f"{template}.html").render(
        style=style[0], status=status, **values
    )
    return Response(html, status, "text/html; charset=utf-8", headers)
