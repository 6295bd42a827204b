"""Gzip for large replies, which an HTTP API does not compress itself."""

import base64
import re

SMALLEST_COMPRESSED = 4096

_ACCEPTS_GZIP = re.compile(r"(?:^|,)\s*gzip\s*(?:;\s*q=(?:1|0\.0*[1-9])[\d.]*\s*)?(?:,|$)", re.I)


def gzipped(body: str, accept_encoding: str) -> str | None:
    """The body compressed and in base64, if that is worth doing and the caller accepts it."""
    if len(body) < SMALLEST_COMPRESSED or not _ACCEPTS_GZIP.search(accept_encoding):
        return None
    # Several times faster than zlib, and not loaded until a reply needs it.
    from isal import isal_zlib

    gzip_container = 31
    return base64.b64encode(isal_zlib.compress(body.encode(), 1, gzip_container)).decode()
