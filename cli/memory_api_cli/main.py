"""The `memory-api` command."""

import ast
import atexit
import gc
import importlib
from keyword import iskeyword
from pathlib import Path
from typing import Any

import click

from memory_api_common import VERSION

_FOLDER = Path(__file__).with_name("commands")


class _Commands(click.Group):
    """Each module of `commands` is one command, loaded only when it is run."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Skips the garbage collection at exit, which would only delay the end of the process.
        atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(path.stem.rstrip("_").replace("_", "-") for path in _FOLDER.glob("[a-z]*.py"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        name = _python_name(cmd_name)
        # Imports are quicker with the collector off. It must be on afterwards, since each HTTP
        # reply leaves a reference cycle.
        gc.disable()
        try:
            module = importlib.import_module(f"memory_api_cli.commands.{name}")
        finally:
            gc.enable()
        command: click.Command = getattr(module, name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Reads the docstrings from the files, since importing them all would load the server."""
        listed = [click.Command(name, help=_docstring(name)) for name in self.list_commands(ctx)]
        click.Group(commands=listed).format_commands(ctx, formatter)


def _python_name(command: str) -> str:
    """`import` is a keyword, so its module and function are `import_`."""
    return command.replace("-", "_") + "_" * iskeyword(command)


def _docstring(command: str) -> str | None:
    name = _python_name(command)
    statements = ast.parse((_FOLDER / f"{name}.py").read_bytes()).body
    functions = {each.name: each for each in statements if isinstance(each, ast.FunctionDef)}
    return ast.get_docstring(functions[name])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="memory-api")
def main() -> None:
    """Run, operate and read a Memory API."""
