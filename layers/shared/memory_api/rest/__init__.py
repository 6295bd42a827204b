"""XMemo's REST routes: each reads its request, asks `auth` who may, and calls `content`."""
