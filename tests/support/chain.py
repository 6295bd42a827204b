"""The local chain, with a record of what it was asked and ways to make it misbehave."""

import asyncio
import threading

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response


class FaultyChain:
    url = None

    def reset(self, chain):
        self.chain = chain
        # (operation name, variables) for each request.
        self.requests = []
        # Seconds between reading the ledger and replying.
        self.delay = 0
        # While a test keeps this clear, no reply is sent.
        self.may_reply = threading.Event()
        self.may_reply.set()
        # Given the true answer, the operation's name and its variables, returns JSON or a Response.
        self.tamper = None

    def fail(self, status=503):
        self.tamper = lambda *_: Response("no", status)

    def count(self, operation):
        return sum(name == operation for name, _ in self.requests)

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        try:
            asked = await request.json()
        except ClientDisconnect:
            return
        name = asked["query"].split()[1].partition("(")[0]
        self.requests.append((name, asked["variables"]))
        answer = self.chain.answer(asked["query"], asked["variables"], len(await request.body()))
        if self.tamper:
            answer = self.tamper(answer, name, asked["variables"])
        await asyncio.sleep(self.delay)
        while not self.may_reply.is_set():
            await asyncio.sleep(0.01)
        response = answer if isinstance(answer, Response) else JSONResponse(answer)
        await response(scope, receive, send)
