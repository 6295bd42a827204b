"""GET /v1/owners/{owner}/agents: the delegate keys of the owner's account on chain."""

from memory_api.auth.account_cache import account_of
from memory_api.auth.admission import admit_reader
from memory_api.auth.spaces import readable_feed
from memory_api.errors import ChainUnavailable
from memory_api.web.endpoint import endpoint
from memory_api.web.messages import Request, Response, json_response
from memory_api_common.replies.feed import SNAPSHOT_VERSION

WEIGHT = 2


@endpoint
def handler(request: Request) -> Response:
    try:
        caller = admit_reader(request, WEIGHT)
        owner = readable_feed(caller, request.path_parameter("owner"))
        account = caller.account or account_of(owner)
    except ChainUnavailable as outage:
        # The specification gives this route, alone, a 500 for the chain's failures.
        outage.status = 500
        raise
    keys = account.delegate_keys if account else ()
    agents = [{"label": key.label, "sui_address": key.sui_address} for key in keys]
    return json_response({"agents": agents, "snapshot_version": SNAPSHOT_VERSION})
