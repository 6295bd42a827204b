"""The form on which a person chooses what an app may do, for OAuth and for device login."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from memory_api.auth import scopes
from memory_api.auth.caller import Caller
from memory_api.auth.spaces import may
from memory_api.console import sign_in
from memory_api.console.forms import Form
from memory_api.errors import Forbidden
from memory_api.web.messages import Request, Response

MEANINGS = {
    scopes.READ: "Read and search your memories",
    scopes.WRITE: "Add, change and delete memories",
    scopes.UPDATE: "Change memories",
    scopes.DELETE: "Delete memories",
    scopes.RESTORE: "Restore deleted memories",
    scopes.REDACT: "Blank out a memory's text for good",
    scopes.HARD_DELETE: "Erase memories for good",
    scopes.KNOWLEDGE_READ: "Read and search your knowledge bases",
    scopes.KNOWLEDGE_WRITE: "Add to your knowledge bases, change them and erase them for good",
}
_NEVER_TICKED_IN_ADVANCE = (scopes.REDACT, scopes.HARD_DELETE, scopes.KNOWLEDGE_WRITE)


class Approved(NamedTuple):
    person: Caller
    scopes: list[str]


def ask(
    request: Request,
    form: Form | None,
    asked: Sequence[str],
    template: str,
    check: Callable[[Caller], None] = lambda _: None,
    **shown: object,
) -> Approved | Response:
    """What the person has approved, or else the page to show them."""
    # A scope that another brings with it gets no box, since unticking that could do nothing.
    boxes = [scope for scope in asked if scope not in scopes.implied_by(asked)]

    def page(ticked: Sequence[str], status: int = 200, **state: object) -> Response:
        rows = [(scope, MEANINGS[scope], scope in ticked) for scope in boxes]
        return sign_in.approval_page(request, template, status, scopes=rows, **shown, **state)

    if form is None:
        return page([scope for scope in boxes if scope not in _NEVER_TICKED_IN_ADVANCE])
    ticked = [scope for scope in boxes if scope in form.all("scope")]
    try:
        person = sign_in.approver(request, form)
        if not (possible := [scope for scope in ticked if may(person, scope)]):
            raise Forbidden("Tick at least one thing that this key is allowed to do.")
        check(person)
    except Forbidden as problem:
        request.log["reason"] = problem.reason
        return page(ticked, 403, problem=problem.message)
    sign_in.stay_signed_in(request, form)
    if possible != ticked:
        lacking = [MEANINGS[scope] for scope in ticked if scope not in possible]
        return page(possible, lacking=lacking, person=person)
    return Approved(person, possible)
