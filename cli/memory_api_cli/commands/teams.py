import json

import click

from memory_api.auth.scopes import ROLES
from memory_api_cli.parameters import (
    address,
    json_option,
    print_json,
)
from memory_api_cli.targets import Target, operator_command


@click.group()
def teams() -> None:
    """Manage shared spaces. TEAM is a team's id or its name.

    A viewer reads. An editor also writes, deletes and restores. An admin also redacts and
    deletes for good. A member's key needs the matching scope as well.

    \b
    Examples:
      memory-api teams create research
      memory-api teams add-member research 0x5f... --role editor
    """


@teams.command()
@click.argument("name")
@operator_command
def create(target: Target, name: str) -> None:
    """Make a team, and print its id: the team_id of requests, and the owner of its feed."""
    click.echo(target.run("create_team", name=name)["team_id"])


@teams.command("list")
@json_option
@operator_command
def list_teams(target: Target, as_json: bool) -> None:
    """List teams and their members."""
    found = target.run("list_teams")["teams"]
    if as_json:
        print_json(found)
        return
    for team in found:
        click.echo(f"{team['team_id']}  {json.dumps(team['name'], ensure_ascii=False)}")
        for member in team["members"]:
            suspended = "" if member["active"] else " (suspended)"
            click.echo(f"  {member['owner']}  {member['role']}{suspended}")


@teams.command()
@click.argument("team")
@click.argument("owner", type=address)
@click.option("--role", type=click.Choice(list(ROLES), case_sensitive=False), required=True)
@click.option(
    "--suspended", is_flag=True, help="Keep the role on record, but let it allow nothing."
)
@operator_command
def add_member(target: Target, team: str, owner: str, role: str, suspended: bool) -> None:
    """Add a member, or change a member's role. It takes effect at once."""
    target.run("set_member", team=team, member=owner, role=role, active=not suspended)


@teams.command()
@click.argument("team")
@click.argument("owner", type=address)
@operator_command
def remove_member(target: Target, team: str, owner: str) -> None:
    """Remove a member. It takes effect at once."""
    target.run("remove_member", team=team, member=owner)
