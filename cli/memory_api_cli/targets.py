"""Where an operator command acts: the local stack, a database, or a deployed stack."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

import click
from click.core import ParameterSource

from memory_api import admin
from memory_api.admin.step import OperatorError, Step
from memory_api.db.connection import Database
from memory_api_cli.progress import progress_bar
from memory_api_cli.state import (
    DEFAULT_STATE_DIR,
    FUNCTIONS_LOG,
    adopt_settings,
    running_stack,
    state_dir_option,
)

if TYPE_CHECKING:
    from memory_api_cli.deployed import DeployedStack

P = ParamSpec("P")
RunStep = Callable[[str, Mapping[str, Any]], Step]
# The functions' log lines that contain some text, from some time on.
SearchLog = Callable[[str, float], list[str]]


@contextmanager
def shown_plainly(*others: type[Exception]) -> Iterator[None]:
    """What an operator can put right ends the command with a message, and no traceback."""
    expected: tuple[type[Exception], ...] = (OperatorError, *others)
    try:
        with admin.explained():
            yield
    except expected as error:
        raise click.ClickException(str(error)) from None


class Target:
    def __init__(
        self,
        run_step: RunStep,
        url: str | None = None,
        search_log: SearchLog | None = None,
        stack: "DeployedStack | None" = None,
    ) -> None:
        self._run_step = run_step
        # The API's address, if the target has one.
        self.url = url
        self.search_log = search_log
        self.stack = stack

    def run(self, operation: str, **arguments: Any) -> dict[str, Any]:
        """Run an operation to its end, with a progress bar if it takes more than one step."""
        with shown_plainly():
            step = self._run_step(operation, arguments)
            if step.resume is not None:
                with progress_bar() as bar:
                    task = bar.add_task(step.activity)
                    while step.resume is not None:
                        bar.update(
                            task, description=step.activity, completed=step.done, total=step.total
                        )
                        step = self._run_step(operation, step.resume)
        return step.result


def operator_command(command: Callable[Concatenate[Target, P], None]) -> Callable[..., None]:
    """Adds the three options that choose a target, and passes the target to the command."""

    @state_dir_option
    @click.option("--database-url", metavar="URL", help="Act on this PostgreSQL database.")
    @click.option("--stack", metavar="NAME", help="Act on this deployed CloudFormation stack.")
    @functools.wraps(command)
    def with_target(*args: Any, **options: Any) -> None:
        context = click.get_current_context()
        names = ("state_dir", "database_url", "stack")
        given = [n for n in names if context.get_parameter_source(n) != ParameterSource.DEFAULT]
        if len(given) > 1:
            raise click.UsageError("Give only one of --state-dir, --database-url and --stack.")
        chosen = [options.pop(name) for name in names]
        command(_target(*chosen) if given else _default_target(), *args, **options)

    return with_target


def _default_target() -> Target:
    url = os.environ.get("DATABASE_URL", "").strip()
    if not url:
        return _local(DEFAULT_STATE_DIR, " Or give --database-url or --stack.")
    if DEFAULT_STATE_DIR.exists():
        raise click.UsageError(
            f"DATABASE_URL is set, and there is also a local stack in {DEFAULT_STATE_DIR}. Choose"
            f' with --database-url "$DATABASE_URL" or --state-dir {DEFAULT_STATE_DIR}.'
        )
    click.echo("Using DATABASE_URL.", err=True)
    return Target(_on_database(url), os.environ.get("PUBLIC_URL"))


def _target(state_dir: Path, database_url: str | None, stack: str | None) -> Target:
    if stack is not None:
        return _deployed(stack.strip())
    if database_url is not None:
        return Target(_on_database(database_url.strip()))
    return _local(state_dir)


def _local(state_dir: Path, otherwise: str = "") -> Target:
    local = running_stack(state_dir, otherwise)
    adopt_settings(local["env"])
    return Target(
        _on_database(local["admin_database_url"]),
        local["url"],
        functools.partial(_local_log, state_dir),
    )


def _deployed(name: str) -> Target:
    # boto3 is slow to load.
    from memory_api_cli.deployed import DeployedStack

    with shown_plainly():
        stack = DeployedStack(name)
    return Target(stack.run_step, stack.outputs["ApiUrl"], stack.log_lines, stack)


def _local_log(state_dir: Path, containing: str, since: float) -> list[str]:
    with (state_dir / FUNCTIONS_LOG).open() as log:
        return [line for line in log if containing in line]


def _on_database(url: str) -> RunStep:
    database = Database(lambda: url)
    click.get_current_context().call_on_close(database.close)
    return functools.partial(admin.run_step, database)
