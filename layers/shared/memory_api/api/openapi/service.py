"""The routes that tell of the service itself."""

from typing import Any

from memory_api.api.openapi import headers, refusals
from memory_api.api.openapi.declaration import Answer, Route, Tag
from memory_api.web.replies import Health

_ROUTES = [
    Route(
        "GET /health",
        "getHealth",
        "Check PostgreSQL, Redis and the feed",
        "Also gives everything that `/version` does.",
        {200: Answer("All three work.", Health), 503: Answer("One of them does not.", Health)},
        aliases=["GET /ready"],
    ),
    Route(
        "GET /openapi.json",
        "getDescription",
        "Get this description",
        "Any origin may read it. It shares a budget for each IP address with `/docs`.",
        {200: Answer("An OpenAPI 3.1 document.", dict[str, Any])} | refusals.read_api(429, 503),
        headers=headers.METERED,
    ),
    Route(
        "GET /docs",
        "getDocs",
        "Browse this description",
        "The page loads nothing from any other host.",
        {200: Answer("The page.", refusals.HTML, headers.PAGE)} | refusals.read_api(429, 503),
        headers=headers.METERED,
    ),
]

SERVICE = Tag("Service", "Health, and this description", _ROUTES)
