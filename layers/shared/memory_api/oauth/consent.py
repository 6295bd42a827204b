"""The authorization endpoint and its consent page. Nothing is stored until a person approves."""

import json
from urllib.parse import urlencode

from mcp.server.auth.handlers.authorize import AuthorizationHandler
from mcp.server.auth.provider import AuthorizationParams, construct_redirect_uri

from memory_api.auth import grants
from memory_api.auth.admission import mcp_resource
from memory_api.console import rendering, sign_in
from memory_api.errors import BadRequest, Forbidden
from memory_api.oauth.clients import LOOPBACK_HOSTS, MEANINGS, Client
from memory_api.oauth.endpoints import run_handler
from memory_api.oauth.provider import Provider
from memory_api.web.messages import Request, Response


def authorize(request: Request) -> Response:
    """GET shows the page. Its form posts the same query back, to be checked all over again."""
    form = sign_in.submitted_form(request) if request.method == "POST" else None
    names = [name for name, _ in request.query()]
    if len(names) != len(set(names)):
        raise BadRequest("The app's request repeats a parameter.")

    provider = Provider(request)
    refusal = run_handler(AuthorizationHandler(provider).handle, request, method="GET")
    if provider.outage:
        raise provider.outage
    if provider.asked is None:
        if location := refusal.headers.get("location"):
            return _back_to(request, location)
        cause = json.loads(refusal.body)["error_description"]
        raise BadRequest(f"The app's request is not valid: {rendering.shown_name(cause)}")

    client, params = provider.asked
    if form is None:
        return _consent_page(request, client, params, params.scopes or [])
    if form.get("decision") != ["approve"]:
        return _back_to(
            request, str(params.redirect_uri), error="access_denied", state=params.state
        )
    ticked = [scope for scope in params.scopes or () if scope in form.get("scope", ())]
    try:
        code = _approve(request, form, client, params, ticked)
    except Forbidden as problem:
        request.log["reason"] = problem.reason
        return _consent_page(request, client, params, ticked, problem.message)
    return _back_to(request, str(params.redirect_uri), code=code, state=params.state)


def _approve(
    request: Request,
    form: sign_in.Form,
    client: Client,
    params: AuthorizationParams,
    ticked: list[str],
) -> str:
    person = sign_in.signed_in(request, form)
    approved = [scope for scope in ticked if scope in person.scopes]
    if not approved:
        raise Forbidden("Tick at least one thing that this key is allowed to do.")
    assert person.key_id is not None
    approval = grants.Approval(
        client.client_id,
        person.key_id,
        mcp_resource(request),
        params.code_challenge,
        str(params.redirect_uri),
    )
    return grants.approve(approval, approved)


def _consent_page(
    request: Request,
    client: Client,
    params: AuthorizationParams,
    ticked: list[str],
    problem: str | None = None,
) -> Response:
    host = params.redirect_uri.host
    return sign_in.form_page(
        request,
        "consent",
        403 if problem else 200,
        name=rendering.shown_name(client.client_name or "") or "an unnamed app",
        verified=client.verified,
        scopes=[(scope, MEANINGS[scope], scope in ticked) for scope in params.scopes or ()],
        destination="an app on this computer" if host in LOOPBACK_HOSTS else host,
        redirect_uri=str(params.redirect_uri),
        query=urlencode(request.query()),
        problem=problem,
    )


def _back_to(request: Request, redirect_uri: str, **answer: str | None) -> Response:
    location = construct_redirect_uri(redirect_uri, **answer, iss=request.origin)
    # 303, so that the browser does not post the form, and the key in it, on to the client.
    return Response(status=303 if request.method == "POST" else 302, headers={"location": location})
