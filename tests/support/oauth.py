"""An OAuth client and a person at the consent page, over the real handlers."""

import hashlib
import html
import json
import re
import secrets
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.service import b64

ORIGIN = "https://memory.example"
REDIRECT = "https://app.example/callback"
FORM = {"content-type": "application/x-www-form-urlencoded"}


def query_of(response):
    return dict(parse_qsl(urlsplit(response.headers["location"]).query))


def post_form(service, target, fields, headers=None):
    given = {name: value for name, value in fields.items() if value is not None}
    return service.request("POST", target, FORM | (headers or {}), urlencode(given, True).encode())


def submit(service, page, target=None, headers=None, **fields):
    """Send a page's form as a browser would, with these fields filled in or changed."""
    action = re.search(r'action="([^"]*)"', page.text)
    sent = {
        "form_token": re.search(r'name="form_token" value="(\w+)"', page.text)[1],
        "scope": re.findall(r'name="scope" value="([^"]+)" checked', page.text),
        "decision": "approve",
    }
    if signed_in := re.search(r'name="signed_in_with" value="(\w+)"', page.text):
        sent["signed_in_with"] = signed_in[1]
    cookies = getattr(page, "earlier_cookies", [])
    cookies = cookies + [cookie.split(";")[0] for cookie in page.headers.get_list("set-cookie")]
    browser = {"cookie": "; ".join(cookies), "origin": ORIGIN}
    reply = post_form(
        service, target or html.unescape(action[1]), sent | fields, browser | (headers or {})
    )
    if reply.headers.get("location", "").startswith("/"):
        cookies = [each.split(";")[0] for each in reply.headers.get_list("set-cookie")] + cookies
        reply = service.get(reply.headers["location"], {"cookie": "; ".join(cookies)})
    reply.earlier_cookies = cookies
    return reply


def call_tool(service, token, name, headers=None, **arguments):
    """As XMemo's bridge calls: no version header and no session."""
    params = {"name": name, "arguments": arguments}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    sent = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    sent |= {"authorization": f"Bearer {token}"} if token else {}
    return service.request("POST", "/mcp", sent | (headers or {}), body.encode())


def register(service, **metadata):
    body = {
        "client_name": "Notes",
        "redirect_uris": [REDIRECT],
        "token_endpoint_auth_method": "none",
    }
    headers = {"content-type": "application/json"}
    return service.request("POST", "/oauth/register", headers, json.dumps(body | metadata).encode())


class App:
    def __init__(self, service, **metadata):
        self.service = service
        self.registered = register(service, **metadata).json()
        self.id = self.registered["client_id"]
        self.verifier = secrets.token_urlsafe(40)

    def target(self, **changes):
        params = {
            "client_id": self.id,
            "response_type": "code",
            "redirect_uri": self.registered["redirect_uris"][0],
            "code_challenge": b64(hashlib.sha256(self.verifier.encode()).digest()),
            "code_challenge_method": "S256",
            "scope": "memory:read memory:write",
            "state": "the state",
            "resource": f"{ORIGIN}/mcp",
        } | changes
        return "/oauth/authorize?" + urlencode({k: v for k, v in params.items() if v is not None})

    def authorize(self, **changes):
        return self.service.get(self.target(**changes))

    def code(self, key, **changes):
        return query_of(submit(self.service, self.authorize(**changes), api_key=key))["code"]

    def redeem(self, code, headers=None, **changes):
        fields = {
            "grant_type": "authorization_code",
            "code": code,
            "client_id": self.id,
            "code_verifier": self.verifier,
            "redirect_uri": self.registered["redirect_uris"][0],
        }
        return post_form(self.service, "/oauth/token", fields | changes, headers)

    def tokens(self, key, **changes):
        return self.redeem(self.code(key, **changes)).json()

    def refresh(self, token, **changes):
        fields = {"grant_type": "refresh_token", "refresh_token": token, "client_id": self.id}
        return post_form(self.service, "/oauth/token", fields | changes)

    def revoke(self, token):
        return post_form(self.service, "/oauth/revoke", {"token": token, "client_id": self.id})
