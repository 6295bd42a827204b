import sys
from contextlib import suppress

import click

from memory_api import telemetry
from memory_api.admin.check import Finding
from memory_api.config.settings import SettingsError, settings
from memory_api_cli.outside_checks import check_account, check_api
from memory_api_cli.parameters import json_option, print_json
from memory_api_cli.server import model_files
from memory_api_cli.targets import Target, operator_command

_COLOURS = {"ok": "green", "skipped": "yellow", "failed": "red"}


@click.command()
@click.option("--url", help="Reach the API here, and not at its public address.")
@json_option
@operator_command
def check(target: Target, url: str | None, as_json: bool) -> None:
    """Test a deployment from outside and inside, and name the fix for each failure.

    It changes no memory or key. The exit status is 1 if anything failed.

    \b
    Example:
      memory-api check --stack memory-api-dev
    """
    findings: list[Finding] = []
    if target.stack:
        findings += check_account(target.stack)
        url = url or target.stack.outputs.get("PublicUrl")
    if url := url or target.url:
        findings += check_api(url.strip(), target.search_log)
    else:
        detail = "give --url to test the API itself"
        findings.append(Finding(name="outside", outcome="skipped", detail=detail, fix=""))
    try:
        with telemetry.logging_to(sys.stderr):
            if not target.stack:
                _find_the_model()
            findings += target.run("check")["findings"]
    except click.ClickException as error:
        fix = "Put that right, and check again."
        findings.append(Finding(name="inside", outcome="failed", detail=error.message, fix=fix))

    if as_json:
        print_json(findings)
    else:
        for found in findings:
            outcome = click.style(f"{found['outcome']:<9}", _COLOURS[found["outcome"]])
            click.echo(f"{outcome}{found['name']:<18}{found['detail']}")
            if found["fix"]:
                click.echo(f"{'':<27}Fix: {found['fix']}")
    sys.exit(int(any(found["outcome"] == "failed" for found in findings)))


def _find_the_model() -> None:
    """Finds it as `serve` would. A failure is left for the model's own check to report."""
    with suppress(SettingsError, model_files.ModelError):
        if settings().database_url:
            model_files.use_folder()
