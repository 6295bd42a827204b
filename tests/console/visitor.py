"""A browser without scripts: it keeps cookies, follows redirects and sends forms."""

import html
import json
import re
from urllib.parse import urlencode

import httpx
from bs4 import BeautifulSoup

from tests.support.oauth import FORM, ORIGIN


def words(page):
    """What a person reads on it."""
    body = re.sub(r"(?s)<(style|head|dialog)\b.*?</\1>", "", page.text)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def found(pattern, page):
    return [html.unescape(each) for each in re.findall(pattern, page.text)]


def rows(page):
    """The titles in its list."""
    titles = re.findall(r'(?s)<(a|p) class="title[^>]*>(.*?)</\1>', page.text)
    return [words(httpx.Response(200, text=title)) for _, title in titles]


def form_of(page, label, index=0):
    """The action and the hidden fields of the form that has this button."""
    forms = BeautifulSoup(page.text, "html.parser").select("form[method=post]")
    form = [f for f in forms if any(b.text.startswith(label) for b in f("button"))][index]
    hidden = {}
    for each in form.select("[type=hidden]"):
        hidden.setdefault(each["name"], []).append(each["value"])
    return form.get("action"), hidden


class Visitor:
    def __init__(self, service):
        self.service, self.cookies, self.form_token = service, {}, None

    @classmethod
    def signed_in(cls, service, credential):
        visitor = cls(service)
        assert "Sign out" in visitor.sign_in(credential).text
        return visitor

    def sign_in(self, credential, at="/console/sign-in"):
        self.get(at)
        return self.post(at, credential=credential)

    def at_the_provider(self, email, start="/oauth/sign-in", subject=None, **claims):
        """Where the provider sends this browser back to."""
        about = {"sub": subject or email, "email": email, "email_verified": True} | claims
        with httpx.Client() as browser:
            form = browser.get(self.get(start).headers["location"], follow_redirects=True)
            onward = browser.post(form.url, data={"claims": json.dumps(about)}).next_request
            return browser.send(onward).headers["location"].removeprefix(ORIGIN)

    def sign_in_as(self, email, *where, **claims):
        return self.get(self.at_the_provider(email, *where, **claims))

    def press(self, page, label, index=0, /, **fields):
        return self.post_form(*form_of(page, label, index), **fields)

    def post_form(self, action, hidden, **fields):
        return self.post(action or self.at, **hidden | fields)

    def get(self, target, headers=None, **params):
        return self._send("GET", target + (f"?{urlencode(params)}" if params else ""), headers)

    def post(self, target, headers=None, **fields):
        body = urlencode({"form_token": self.form_token} | fields, True).encode()
        return self._send("POST", target, FORM | {"origin": ORIGIN} | (headers or {}), body)

    def upload(self, files, **fields):
        made = httpx.Request(
            "POST",
            ORIGIN,
            data={"form_token": self.form_token} | fields,
            files=[("file", each) for each in files.items()] or [("file", ("", b""))],
        )
        headers = {"content-type": made.headers["content-type"], "origin": ORIGIN}
        return self._send("POST", "/console/transfer", headers, made.read())

    @property
    def is_signed_in(self):
        return "Sign out" in self.get("/console").text

    def _send(self, method, target, headers=None, body=b""):
        cookie = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        reply = self.service.request(method, target, {"cookie": cookie} | (headers or {}), body)
        for given in reply.headers.get_list("set-cookie"):
            self.cookies.update([given.split(";")[0].split("=")])
        if reply.status_code == 303 and reply.headers["location"].startswith("/"):
            return self._send("GET", reply.headers["location"])
        self.at = target
        self.form_token = [*found(r'name="form_token" value="(\w+)"', reply), self.form_token][0]
        return reply
