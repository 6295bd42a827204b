"""An agent whose calls are expected to succeed."""

from urllib.parse import urlencode

from memory_api.auth import scopes
from tests.support.service import Agent


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def problems(response):
    """Where a 422 says that the request is wrong."""
    return [tuple(problem["loc"]) for problem in ok(response, 422)["detail"]]


class Writer(Agent):
    @classmethod
    def new(cls, service, *granted, **options):
        return cls(**vars(service.new_key(*(granted or scopes.ALL), **options)))

    def with_only(self, *granted):
        return self.new(self.service, *granted, owner=self.owner)

    def try_remember(self, content, path="notes", headers=None, **fields):
        body = {"content": content, "path": path, **fields}
        return self.request("POST", "/v1/remember", body, headers)

    def remember(self, content, path="notes", **fields):
        return ok(self.try_remember(content, path, **fields), 201)["id"]

    def results(self, query, **params):
        return ok(self.get(f"/v1/recall?{urlencode(dict(params, query=query))}"))["results"]

    def recall(self, query, **params):
        return [memory["content"] for memory in self.results(query, **params)]

    def memory(self, memory_id):
        return ok(self.get(f"/v1/memories/{memory_id}"))

    def patch(self, memory_id, **fields):
        return self.request("PATCH", f"/v1/memories/{memory_id}", fields)

    def forget(self, memory_id, **fields):
        return self.post(f"/v1/memories/{memory_id}/forget", fields)

    def restore(self, memory_id, **fields):
        return self.post(f"/v1/memories/{memory_id}/restore", fields)

    def context(self, query, **fields):
        return ok(self.post("/v1/recall/context", {"query": query, **fields}))

    def feed(self, **params):
        return ok(self.get(f"/v1/owners/{self.owner}/memories", **params))
