import click

from memory_api_cli.server import running
from memory_api_cli.server.model_files import ModelError
from memory_api_cli.targets import shown_plainly

_PORT = click.IntRange(0, 65535)


@click.command(context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", help="0.0.0.0 or :: lets other machines in.")
@click.option("--port", type=_PORT, default=8000, envvar="PORT", show_envvar=True)
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    default=1,
    envvar="WEB_CONCURRENCY",
    show_envvar=True,
    help="Processes that serve requests. Each can use one core.",
)
@click.option(
    "--connections",
    type=click.IntRange(1, 1000),
    default=12,
    help="The most connections to PostgreSQL for each worker's reads, and as many for its agents.",
)
@click.option(
    "--metrics-host",
    default="127.0.0.1",
    envvar="METRICS_HOST",
    show_envvar=True,
    help="Where Prometheus can reach it.",
)
@click.option("--metrics-port", type=_PORT, default=9464)
def serve(
    host: str, port: int, workers: int, connections: int, metrics_host: str, metrics_port: int
) -> None:
    """Run the production server, with its scheduled work, until SIGTERM.

    It reads DATABASE_URL, REDIS_URL and the other settings. See docs/serve.md.

    \b
    Example:
      memory-api migrate && memory-api serve --workers 2
    """
    with shown_plainly(ModelError, OSError):
        running.run(host.strip(), port, (metrics_host.strip(), metrics_port), workers, connections)
