"""Routes about the caller's own credential."""

from memory_api.auth.admission import admit_agent
from memory_api.web.endpoint import Route
from memory_api.web.messages import Request, Response, json_response


def validate_token(request: Request) -> Response:
    caller = admit_agent(request)
    return json_response(
        {
            "status": "valid",
            "scopes": sorted(caller.scopes),
            "setup_state": "ready",
            "owner_id": caller.owner,
            "team_id": caller.team,
        }
    )


ROUTES = {"GET /auth/token/validate": validate_token}
ROOT_ROUTES: dict[str, Route] = {}
