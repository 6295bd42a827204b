"""The `memory-api` command."""

import importlib
import pkgutil
from keyword import iskeyword

import click

from memory_api import VERSION
from memory_api_cli import commands


class _Commands(click.Group):
    """Each module of `commands` is one command, loaded only when it is run or listed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(
            module.name.rstrip("_").replace("_", "-")
            for module in pkgutil.iter_modules(commands.__path__)
        )

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        # `import` is a keyword, so its module is `import_`.
        name = cmd_name.replace("-", "_") + "_" * iskeyword(cmd_name)
        module = importlib.import_module(f"{commands.__name__}.{name}")
        command: click.Command = getattr(module, name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="memory-api")
def main() -> None:
    """Run, operate and read a Memory API."""
