"""A service with something behind every route, and a request that succeeds for each."""

import json
import re
import uuid
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode

from memory_api.account import families, memberships
from memory_api.auth import api_keys, scopes
from memory_api.auth.audit import by_the_operator
from memory_api.config.settings import Settings
from memory_api.push import endpoints
from memory_api.web import outbound
from tests.openapi.contract import SERVED
from tests.support import oauth
from tests.support.oauth import ORIGIN
from tests.support.service import SERVICE_CREDENTIAL, Agent

BUDGETS = [
    name.upper()
    for name in Settings.__struct_fields__
    if re.search(r"rate_limit_(?!enabled)|per_ip_per_day", name)
]
FIXED_BUDGETS = [
    "memory_api.limits.budgets.OAUTH_REGISTRATIONS_PER_HOUR",
    "memory_api.limits.budgets.SIGN_IN_REQUESTS_PER_MINUTE",
    "memory_api.limits.budgets.DOCS_REQUESTS_PER_MINUTE",
    "memory_api.limits.budgets.USER_TOKENS_PER_MINUTE",
]
ANOTHER = "0x" + "1" * 64
PROJECT = "atlas"


@dataclass
class Call:
    key: str
    path: dict = field(default_factory=dict)
    query: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)
    # A value for JSON, or bytes.
    body: object = None
    form: dict | None = None
    # One of the operation's security requirements.
    security: dict = field(default_factory=dict)
    temporary: Agent | None = None


class World:
    def __init__(self, service, monkeypatch):
        self.service, self._monkeypatch = service, monkeypatch
        service.configure(TEMPORARY_AGENTS_ENABLED="true", PUBLIC_URL=ORIGIN)
        service.configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
        # So that an email can be invited. No one signs in.
        service.configure(
            OIDC_ISSUER="http://127.0.0.1", OIDC_CLIENT_ID="a", OIDC_CLIENT_SECRET="b"
        )
        self.set_budgets(1_000_000)
        monkeypatch.setattr(families, "MOST_KEYS", 1_000_000)
        monkeypatch.setattr(memberships, "MOST_TEAMS", 1_000_000)
        monkeypatch.setattr(endpoints, "MOST_WEBHOOKS", 1_000_000)
        # No name is looked up, and with no notifier nothing is sent.
        monkeypatch.setattr(outbound, "resolve", lambda *_: ["127.0.0.1"])
        self.user = service.new_user()
        self.agent = service.new_key(*scopes.ALL, owner=self.user.owner)
        self._keys = {}
        self.user.store(end_epoch=52, expires_at="2020-01-01Z", importance=0.5, agent_id="a")
        self.user.delete(self.user.store(namespace="work"))
        self.memory_id = self.remember()
        self.base_id = self._made("/v1/knowledge-bases", name="Handbook")["knowledge_base_id"]
        self.item = self._new_item()
        self.app = oauth.App(service)
        self.temporary = self.new_temporary()

    def set_budgets(self, size):
        self.service.configure(**dict.fromkeys(BUDGETS, size))
        for name in FIXED_BUDGETS:
            self._monkeypatch.setattr(name, size)

    def remember(self):
        fields = {"content": "Ana prefers green tea", "path": "people/ana", "user_id": "ana"}
        return self._made("/v1/remember", **fields, scope=f"tenant:project:{PROJECT}")["id"]

    def new_temporary(self, claimed=False):
        made = self.service.request("POST", "/v1/agents/register").json()
        agent = Agent(self.service, made["temporary_token"], None, None)
        agent.claim_code = made["claim_code"]
        if claimed:
            path = made["bind_url"].removeprefix(ORIGIN)
            oauth.submit(self.service, self.service.get(path), path, api_key=self.agent.key)
        return agent

    def ids(self, key):
        """Real values for the path's parameters."""
        ids = {"owner": self.user.owner, "project_id": PROJECT, "id": self.memory_id}
        ids["revision_id"] = self.item["current_revision_id"]
        ids |= {"key_id": "mos_" + "0" * 16, "connection_id": 1, "webhook_id": "wh_" + "0" * 16}
        ids |= {"team": "nowhere", "person": "0x1"}
        if "knowledge" in key:
            ids["id"] = self.base_id if "bases" in key else self.item["knowledge_item_id"]
        return {name: ids[name] for name in re.findall(r"{(\w+)}", key)}

    def _team(self, path):
        team = self._made("/v1/teams", name=str(uuid.uuid4()))["team_id"]
        self._made(f"/v1/teams/{team}/invitations", invitee="bo@example.com", role="viewer")
        self.service.operate("set_member", team=team, member=ANOTHER, role="editor")
        return {name: {"team": team, "person": ANOTHER}[name] for name in path}

    def call(self, key):
        """A request that succeeds once. Its body is the description's own example."""
        operation = SERVED[key]
        content = operation.get("requestBody", {}).get("content", {})
        call = Call(key, self.ids(key), body=content.get("application/json", {}).get("example"))
        call.security = next(iter(operation["security"]), {})
        call.temporary = self.temporary
        match operation["operationId"]:
            case "recall":
                call.query = {"query": "tea", "explain": "true"}
            case "explainMemory":
                call.query = {"query": "tea", "include_embedding": "true"}
            case "updateMemory" | "forgetMemory":
                call.path["id"] = self.remember()
            case "deleteKnowledgeBase":
                call.path["id"] = self._made("/v1/knowledge-bases", name="Old")["knowledge_base_id"]
            case "deleteKnowledgeItem" | "replaceKnowledgeContent" | "updateKnowledgeItem":
                call.path["id"] = self._new_item()["knowledge_item_id"]
            case "restoreMemory":
                call.path["id"] = self.remember()
                self.agent.post(f"/v1/memories/{call.path['id']}/forget")
            case "completeReminder":
                call.path["id"] = self._made("/v1/reminders", content="Order tea", user_id="ana")[
                    "id"
                ]
            case "revokeKey" | "replaceKey":
                parent = api_keys.identify(self._key(()))
                made = families.issue(
                    by_the_operator(), parent.key_id, parent.key_hash, [scopes.READ], "child"
                )
                call.path["key_id"] = api_keys.id_of(made)
            case "createWebhook":
                call.body = {"url": f"{call.body['url']}/{uuid.uuid4()}"}
            case "deleteWebhook":
                url = f"https://example.com/{uuid.uuid4()}"
                call.path["webhook_id"] = self._made("/v1/webhooks", url=url)["id"]
            case "createTeam":
                call.body = {"name": str(uuid.uuid4())}
            case "listMembers" | "invite" | "uninvite" | "setRole" | "removeMember":
                call.path = self._team(call.path)
                call.query = (
                    {"invitee": "bo@example.com"} if operation["operationId"] == "uninvite" else {}
                )
            case "joinTeam" | "declineTeam":
                host = self.service.new_key(*scopes.ALL)
                call.path["team"] = host.post("/v1/teams", {"name": str(uuid.uuid4())}).json()[
                    "team_id"
                ]
                host.post(
                    f"/v1/teams/{call.path['team']}/invitations",
                    {"invitee": self.user.owner, "role": "viewer"},
                )
            case "revokeThisKey":
                # It ends the key that makes it, so it gets one of its own.
                call.temporary = self.service.new_key(scopes.READ)
            case "disconnect":
                self.app.tokens(self._key(()), scope=scopes.READ)
                call.path["connection_id"] = self.service.value(
                    "SELECT max(id) FROM memory_api.oauth_grants"
                )
            case "collectDeviceKey":
                login = self._start_login()
                path = f"/device?code={login['user_code']}"
                oauth.submit(self.service, self.service.get(path), path, api_key=self.agent.key)
                call.body = {"device_code": login["device_code"]}
            case "showDeviceLogin":
                call.query = {"code": self._start_login()["user_code"]}
            case "submitDeviceLogin":
                call.query = {"code": self._start_login()["user_code"]}
                self._fill_form(call, decision="approve", scope=scopes.READ)
            case "mintOwnerToken":
                call.body = {"owner": self.user.owner}
            case "confirmClaim":
                call.temporary = self.new_temporary(claimed=True)
                token = call.temporary.get("/v1/agents/status").json()["confirmation_token"]
                call.body = {"confirmation_token": token}
            case "denyClaim":
                call.temporary = self.new_temporary(claimed=True)
            case "authorize":
                call.query = self._authorization()
            case "submitConsent":
                call.query = self._authorization()
                self._fill_form(call, decision="approve", scope=scopes.READ)
            case "showClaim":
                call.query = {"code": self.temporary.claim_code}
            case "submitClaim":
                call.query = {"code": self.new_temporary().claim_code}
                self._fill_form(call)
            case "getToken":
                call.form = {"grant_type": "authorization_code", "client_id": self.app.id}
                call.form |= {"code": self.app.code(self.agent.key)}
                call.form |= {"code_verifier": self.app.verifier}
            case "revokeToken":
                token = self.app.tokens(self.agent.key)["access_token"]
                call.form = {"token": token, "client_id": self.app.id}
        return call

    def send(self, call):
        method, template = call.key.split()
        target = template.format(**call.path) + (f"?{urlencode(call.query)}" if call.query else "")
        headers = {"content-type": "application/json", "accept": "application/json"}
        body = b"" if call.body is None else call.body
        if call.form:
            headers, body = headers | oauth.FORM, body or urlencode(call.form).encode()
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers |= self.credentials(call.security, method, target, body, call.temporary)
        headers = {name: value for name, value in (headers | call.headers).items() if value}
        return self.service.request(method, target, headers, body)

    def credentials(self, security, method, target, body, temporary):
        """A key has only the scopes that the description asks for, or one that does not matter."""
        scheme, needed = next(iter(security.items()), (None, None))
        if "revoke-self" in target and scheme:
            return {"x-api-key": temporary.key}
        if "/teams/" in target and method in ("POST", "PATCH") and needed == [scopes.MANAGE_KEYS]:
            # To give a role, a key needs that role's scopes too.
            return {"x-api-key": self.agent.key}
        match scheme:
            case "Signature":
                return self.user.sign(target, method, body)
            case "OwnerToken":
                return self.user.bearer()
            case "ApiKey":
                return {"x-api-key": self._key(needed)}
            case "ApiKeyAsBearer":
                return {"authorization": f"Bearer {self._key(needed)}"}
            case "UserToken":
                asked = {"user_id": "ana", "scopes": needed or [scopes.READ]}
                return {"x-api-key": self._made("/v1/user-tokens", **asked)["token"]}
            case "TemporaryToken":
                return {"authorization": f"Bearer {temporary.key}"}
            case "ServiceCredential":
                return {"x-service-credential": SERVICE_CREDENTIAL}
            case "OAuth":
                token = self.app.tokens(self.agent.key)["access_token"]
                return {"authorization": f"Bearer {token}"}
        return {}

    def _key(self, needed):
        needed = tuple(needed) or (scopes.READ,)
        if needed not in self._keys:
            self._keys[needed] = self.service.new_key(*needed, owner=self.user.owner).key
        return self._keys[needed]

    def _start_login(self):
        return self.service.request("POST", "/v1/auth/device/start").json()

    def _new_item(self):
        path = f"/v1/knowledge-bases/{self.base_id}/items"
        return self._made(path, title="Tea", content="Green tea is free", user_id="ana")

    def _made(self, target, **fields):
        reply = self.agent.post(target, fields)
        assert reply.status_code == 201, reply.text
        return reply.json()

    def _authorization(self):
        return dict(parse_qsl(self.app.target().partition("?")[2]))

    def _fill_form(self, call, **fields):
        page = self.service.get(f"{call.key.split()[1]}?{urlencode(call.query)}")
        token = re.search(r'name="form_token" value="(\w+)"', page.text)[1]
        call.form = {"form_token": token, "api_key": self.agent.key, **fields}
        call.headers["cookie"] = page.headers["set-cookie"].split(";")[0]
