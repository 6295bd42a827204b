"""The authorization endpoint and its consent page. No grant is stored until a person approves."""

import json
from urllib.parse import parse_qs, urlencode, urlsplit

from mcp.server.auth.handlers.authorize import AuthorizationHandler
from mcp.server.auth.provider import construct_redirect_uri
from pydantic import AnyUrl

from memory_api.auth import grants, opaque_tokens
from memory_api.auth.admission import mcp_resource
from memory_api.auth.caller import Caller
from memory_api.console import approval, rendering, sign_in
from memory_api.errors import BadRequest
from memory_api.oauth import clients, documents
from memory_api.oauth.endpoints import run_handler
from memory_api.oauth.provider import Provider
from memory_api.shown_names import shown_name
from memory_api.web.messages import Request, Response

_APPROVED_ALREADY = (
    "You approved this app already. To change what it may do, connect it again from the app."
)


def authorize(request: Request) -> Response:
    """GET shows the page. Its form posts the same query back, to be checked all over again."""
    form = sign_in.submitted_form(request) if request.method == "POST" else None
    names = [name for name, _ in request.query()]
    if len(names) != len(set(names)):
        raise BadRequest("The app's request repeats a parameter.")
    if form is None and documents.is_url(client_id := dict(request.query()).get("client_id", "")):
        clients.read_document(request, client_id)

    provider = Provider(request)
    refusal = run_handler(AuthorizationHandler(provider).handle, request, method="GET")
    if provider.outage:
        raise provider.outage
    if provider.asked is None:
        return _refuse(request, refusal, provider.client)

    client, params = provider.asked
    redirect_uri = str(params.redirect_uri)
    form_hash = opaque_tokens.digest(form["form_token"]) if form else b""
    if form is not None and form["decision"] != "approve":
        grants.deny(request.audit_id, form_hash)
        return _back_to(request, redirect_uri, error="access_denied", state=params.state)

    def approve(person: Caller, granted: list[str]) -> Response:
        resource, challenge = mcp_resource(request), params.code_challenge
        terms = grants.Approval(client.client_id, person.key_id, resource, challenge, redirect_uri)
        if code := grants.approve(person, request.audit_id, terms, granted, form_hash):
            return _back_to(request, redirect_uri, code=code, state=params.state)
        return rendering.notice("Already connected", _APPROVED_ALREADY)

    return approval.ask(
        request,
        form,
        "consent",
        params.scopes or [],
        approve,
        name=shown_name(client.client_name or "") or "an unnamed app",
        verified=client.verified,
        publisher=documents.is_url(client.client_id) and urlsplit(client.client_id).hostname,
        destination=_destination(params.redirect_uri),
        redirect_uri=redirect_uri,
        query=urlencode(request.query()),
    )


def _refuse(request: Request, refusal: Response, client: clients.Client | None) -> Response:
    if not (location := refusal.headers.get("location")):
        cause = json.loads(refusal.body)["error_description"]
    else:
        cause = parse_qs(urlsplit(location).query).get("error_description", [""])[-1]
        if cause == clients.NO_SCOPES:
            raise BadRequest(cause)
        # Anyone can register, so a redirect without a click would send people anywhere in our name.
        if client and (client.approved or client.verified):
            return _back_to(request, location)
    raise BadRequest(f"The app's request is not valid: {shown_name(cause)}")


def _destination(uri: AnyUrl) -> str:
    if uri.scheme not in ("http", "https"):
        return f"the app on this device that opens {uri.scheme}: links"
    return "an app on this computer" if clients.is_loopback(uri) else str(uri.host)


def _back_to(request: Request, redirect_uri: str, **answer: str | None) -> Response:
    location = construct_redirect_uri(redirect_uri, **answer, iss=request.origin)
    # 303, so that the browser does not post the form, and the key in it, on to the client.
    return Response(status=303 if request.method == "POST" else 302, headers={"location": location})
