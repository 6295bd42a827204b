import click

from memory_api_cli.progress import progress_bar
from memory_api_cli.sources import API_KEY_EPILOG, Source, client_command
from memory_api_common.replies.memories import Forgotten


@click.command(epilog=API_KEY_EPILOG)
@click.option("--user", metavar="ID", required=True, help="The user_id. Case counts.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@client_command
def erase(source: Source, user: str, yes: bool) -> None:
    """Erase all that is stored about one end user, for good.

    That is the memories with this user_id in every state, their history, and the knowledge items
    with it. The key needs memory:hard_delete, and for items knowledge:write. If it is stopped, run
    it again.
    """
    if not user.strip():
        raise click.UsageError("--user is empty.")
    content = source.client(demo_api_key=True).content
    found = content.forget_matching("hard_delete", dry_run=True, user_id=user)
    if not _total(found):
        click.echo(f"Nothing is stored with the user_id {user!r}.")
        return
    click.echo(f"The user {user!r} has {_described(found)}.")
    if not yes:
        click.confirm("Erase them for good?", abort=True)
    with progress_bar() as bar:
        task = bar.add_task("Erasing", total=_total(found))
        erased = content.forget_matching(
            "hard_delete",
            on_batch=lambda done: bar.update(task, completed=_total(done)),
            user_id=user,
        )
    click.echo(f"Erased {_described(erased)}.")


def _total(counted: Forgotten) -> int:
    return counted.count + counted.knowledge_count


def _described(counted: Forgotten) -> str:
    memories, items = counted.count, counted.knowledge_count
    return (
        f"{memories:,} {'memory' if memories == 1 else 'memories'}"
        f" and {items:,} knowledge item{'s' * (items != 1)}"
    )
