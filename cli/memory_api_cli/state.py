"""A local stack's folder, and the `dev.json` that says how to reach the stack while it runs."""

import json
import os
from pathlib import Path
from typing import Any, TypedDict

import click

from memory_api import process
from memory_api.config.settings import SETTING_NAMES as SETTING_NAMES
from memory_api.config.settings import settings

DEFAULT_STATE_DIR = Path(".dev")
DESCRIPTION = "dev.json"
FUNCTIONS_LOG = "functions.log"
LEDGER = "chain.sqlite"

state_dir_option = click.option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default=DEFAULT_STATE_DIR,
    show_default=True,
    help="The local stack's folder.",
)


class Description(TypedDict):
    url: str
    admin_database_url: str
    env: dict[str, str]
    demo: dict[str, str]


def running_stack(state_dir: Path, otherwise: str = "") -> Description:
    """`otherwise` says what else the user could do, if none is running."""
    try:
        description: Description = json.loads((state_dir / DESCRIPTION).read_bytes())
    except FileNotFoundError:
        raise click.ClickException(
            f"No local stack is running in {state_dir}. Start one with `memory-api dev`.{otherwise}"
        ) from None
    return description


def adopt_settings(env: dict[str, str]) -> None:
    """Make these the process's only settings. Raises if one of them is wrong."""
    for name in SETTING_NAMES:
        os.environ.pop(name, None)
    os.environ.update(env)
    process.start_afresh()
    settings()


def write_private(path: Path, value: Any) -> None:
    """Write JSON that only its owner can read, and that no one can see half written."""
    draft = path.with_suffix(".draft")
    draft.touch(0o600)
    draft.write_text(json.dumps(value, indent=2) + "\n")
    draft.replace(path)
