import click

from memory_api_cli.parameters import json_option, print_json
from memory_api_cli.targets import Target, operator_command


@click.group()
def people() -> None:
    """Let people in, or end their access. PERSON is an email or an owner's address.

    \b
    Examples:
      memory-api people invite ana@example.com
      memory-api people disable ana@example.com
    """


@people.command("list")
@json_option
@operator_command
def list_people(target: Target, as_json: bool) -> None:
    """List everyone who has had a key or a role, or has signed in."""
    found = target.run("list_people")["people"]
    if as_json:
        print_json(found)
        return
    for each in found:
        click.echo("  ".join([each["person"], *each["emails"], *["(disabled)"] * each["disabled"]]))


@people.command()
@click.argument("email")
@operator_command
def invite(target: Target, email: str) -> None:
    """Let someone sign in whose domain is not listed."""
    until = target.run("invite_person", email=email)["expires_at"]
    click.echo(f"They can first sign in until {until[:10]}. No email is sent, so tell them.")


@people.command()
@click.argument("person")
@operator_command
def disable(target: Target, person: str) -> None:
    """End a person's sign-in, keys, assistants and invitations. Their memories stay."""
    target.run("set_disabled", person=person, disabled=True)


@people.command()
@click.argument("person")
@operator_command
def enable(target: Target, person: str) -> None:
    """Let a person sign in again, or be given keys. Their old keys stay revoked."""
    target.run("set_disabled", person=person, disabled=False)
