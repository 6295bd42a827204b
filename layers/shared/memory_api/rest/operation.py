"""A route that admits its caller, reads a request and hands it to an operation in `content`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic

from memory_api.auth.admission import admit_agent
from memory_api.auth.caller import Caller, Surface
from memory_api.content.requests import R
from memory_api.content.store import Json
from memory_api.limits.budgets import Policy
from memory_api.rest import inputs
from memory_api.web.messages import Request, Response, json_response


@dataclass(frozen=True)
class Operation(Generic[R]):
    perform: Callable[[Caller, R], Json]
    shape: type[R]
    policy: Policy = "default"
    surface: Surface = Surface.REST
    # The field of `shape` that the path's `{id}` fills.
    id_name: str = "memory_id"
    status: int = 200

    def __call__(self, request: Request) -> Response:
        caller = admit_agent(request, self.policy, self.surface)
        reply = self.perform(caller, inputs.read(request, self.shape, self.id_name))
        made_nothing = reply.get("outcome", "created") != "created"
        return json_response(reply, 200 if made_nothing else self.status)
