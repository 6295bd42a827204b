"""The mock relayer over HTTP, with its agents, CORS and tokens, writing to a real database too."""

import httpx
from starlette.concurrency import run_in_threadpool
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response

from memory_api_common.addresses import address_of
from tests.client.relayer import Relayer, text
from tests.support.service import TOKEN_SECRET


class StandIn(Relayer):
    def __init__(self, user):
        super().__init__()
        self.user = user
        self.agents = [{"label": "cli", "sui_address": address_of(user.public_key)}]
        self.origins = []
        self.token_secret = TOKEN_SECRET
        self.requests = []
        # Called with each request once its answer is ready. It may give another answer.
        self.after = lambda request: None

    def store(self, memory_id, namespace="default", size=1, expires_at=None):
        super().store(memory_id, namespace, size, expires_at)
        columns = {"namespace": namespace, "blob_size_bytes": size, "expires_at": expires_at}
        self.user.store(memory_id, created_at=text(0), **columns)

    def delete(self, memory_id):
        super().delete(memory_id)
        self.user.delete(memory_id)

    def handle_request(self, request):
        self.requests.append(request)
        if request.url.path == "/v1/owner-tokens":
            response = httpx.Response(200, json={"token": self.user.token(self.token_secret)})
        elif request.url.path.endswith("/agents"):
            response = httpx.Response(200, json={"agents": self.agents})
        else:
            response = super().handle_request(request)
        return self.after(request) or response

    def _check_signature(self, request):
        if "authorization" not in request.headers:
            super()._check_signature(request)

    async def __call__(self, scope, receive, send):
        exposed = ["x-auth-error", "retry-after"]
        app = CORSMiddleware(self._serve, self.origins, ["GET"], ["*"], expose_headers=exposed)
        await app(scope, receive, send)

    async def _serve(self, scope, receive, send):
        given = Request(scope, receive)
        request = httpx.Request(
            given.method, str(given.url), headers=given.headers.raw, content=await given.body()
        )
        response = await run_in_threadpool(self.handle_request, request)
        await Response(response.content, response.status_code)(scope, receive, send)
