"""Reading a form, and proving that it came from our own page in this browser."""

import hmac
import io
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

from memory_api.errors import BadRequest, Forbidden
from memory_api.web.messages import Request

MOST_FIELDS = 50
# Lambda passes on no more.
MOST_BYTES = 6 * 1024 * 1024


@dataclass
class Form:
    fields: dict[str, list[str]] = field(default_factory=dict)
    # Each file's name, as the browser gave it, and its bytes.
    files: list[tuple[str, bytes]] = field(default_factory=list)

    def __getitem__(self, name: str) -> str:
        """A browser sends each line's end as CR LF, whatever it was given."""
        return self.fields.get(name, [""])[0].replace("\r\n", "\n")

    def all(self, name: str) -> list[str]:
        return self.fields.get(name, [])

    def changes(self, **stored: str) -> dict[str, str]:
        """The fields that the person edited. A browser's own change of line ends is no edit."""
        changed = {}
        for name, value in stored.items():
            # Only the text area keeps its lines.
            shown = re.sub(r"\r\n?|\n", "\n" if name == "content" else "", value)
            if self[name] != shown:
                changed[name] = self[name]
        if not all(value.strip() for value in changed.values()):
            raise BadRequest("A field was left blank. Fill in each one.")
        return changed

    def require_token(self, expected: str | None) -> None:
        if not expected or not is_token(self["form_token"], expected):
            raise _forged()


def token(secret: str, purpose: str) -> str:
    return hmac.digest(secret.encode(), purpose.encode(), "sha256").hex()


def is_token(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def read(request: Request, most_bytes: int = MOST_BYTES) -> Form:
    """The form of a request from our own origin. Its token is still to be checked."""
    if not is_own(request, request.headers.get("origin", request.origin)):
        raise _forged()
    body, kind = request.body(most_bytes), request.headers.get("content-type", "")
    try:
        if kind.startswith("multipart/form-data"):
            return _with_files(kind, body)
        return Form(parse_qs(body.decode(), max_num_fields=MOST_FIELDS))
    except ValueError:
        raise BadRequest("The form could not be read.") from None


def is_own(request: Request, origin: str) -> bool:
    return origin in (request.origin, f"http://{request.headers.get('host')}")


def last_page(request: Request) -> str | None:
    """The console's page that the request came from."""
    last = urlsplit(request.headers.get("referer", "").replace("[", ""))
    is_ours = last.path.startswith("/console") and is_own(request, f"{last.scheme}://{last.netloc}")
    return last._replace(scheme="", netloc="").geturl() if is_ours else None


def _with_files(kind: str, body: bytes) -> Form:
    # Only an import needs it.
    from python_multipart.multipart import Field, File, create_form_parser

    form = Form()

    def on_field(given: Field) -> None:
        name, value = (given.field_name or b"").decode(), (given.value or b"").decode()
        form.fields.setdefault(name, []).append(value)

    def on_file(given: File) -> None:
        assert isinstance(given.file_object, io.BytesIO)
        if given.file_name:
            name = given.file_name.decode(errors="replace")
            form.files.append((name, given.file_object.getvalue()))

    headers, in_memory = {"Content-Type": kind.encode()}, {"MAX_MEMORY_FILE_SIZE": MOST_BYTES}
    parser = create_form_parser(headers, on_field, on_file, config=in_memory)
    parser.write(body)
    parser.finalize()
    return form


def _forged() -> Forbidden:
    return Forbidden(
        "This form is out of date, did not come from this site, or cookies are blocked. Open the"
        " page again.",
        reason="form_forged",
    )
