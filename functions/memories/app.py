"""GET /v1/owners/{owner}/memories: an owner's memories and deletions, oldest change first."""

from memory_api.auth.admission import admit_reader
from memory_api.auth.spaces import readable_feed
from memory_api.feed.pages import memories_page
from memory_api.feed.query import page_query
from memory_api.web.endpoint import endpoint
from memory_api.web.messages import Request, Response


@endpoint
def handler(request: Request) -> Response:
    caller = admit_reader(request)
    owner = readable_feed(caller, request.path_parameter("owner"))
    return Response(memories_page(owner, page_query(request, "memories")))
