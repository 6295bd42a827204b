"""XMemo's REST data plane: every operation in `memory_api.api.catalog`."""

from memory_api.api import rest
from memory_api.api.audit import audited
from memory_api.web.endpoint import endpoint
from memory_api.web.error_replies import xmemo_error

handler = endpoint(audited(rest.serve), xmemo_error)
