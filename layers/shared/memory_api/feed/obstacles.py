"""Why a feed may be unable to show that it is up to date, by the names that the SQL gives."""

from memory_api.errors import Unavailable

BACKLOG = "backlog"
RESTORE_UNFINISHED = "restore_unfinished"

_ATTACH = "Run `memory-api attach`."
_PUT_BACK = "Put it back, and the feed mends itself. `memory-api attach --dry-run` says more."
# Each fault's cause, and what an operator can do.
_RELAYER_FAULTS = {
    "relayer_not_attached": ("it is not attached", _ATTACH),
    "relayer_detached": (
        "it was detached",
        "Run `memory-api attach`, or `memory-api detach --for-good` to stop serving the relayer's"
        " memories.",
    ),
    "relayer_table_missing": ("the table is missing", _PUT_BACK),
    "relayer_triggers_missing": ("its triggers are missing or disabled", _ATTACH),
    "relayer_child_unwatched": (
        "a table that inherits from it has no triggers",
        "Maintenance adds them when that table is idle. To add them now, run `memory-api attach`.",
    ),
    "relayer_column_missing": ("a column was dropped, renamed or changed", _PUT_BACK),
    "relayer_table_subscribed": (
        "logical replication or a foreign table fills it, which fires no triggers",
        "Attach to the database that the relayer writes to.",
    ),
}


def refusal(obstacle: str) -> Unavailable:
    """For a caller, who can only wait. The log has the obstacle."""
    return Unavailable(
        "These memories cannot be brought up to date just now. Try again shortly", reason=obstacle
    )


def cause_and_fix(fault: str) -> tuple[str, str]:
    """For an operator."""
    if fault == RESTORE_UNFINISHED:
        return "Our tables are only partly restored.", "Let the restore finish, or run it again."
    cause, fix = _RELAYER_FAULTS[fault]
    return f"The feed is not following the relayer's table: {cause}.", fix


def explain(fault: str) -> str:
    return " ".join(cause_and_fix(fault))
