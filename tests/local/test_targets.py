"""Which database an operator's command acts on."""

from pathlib import Path

from tests.support.command import run


def test_database_url_is_used_only_when_no_local_stack_is_meant(service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DATABASE_URL", service.database_url)
    assert "Using DATABASE_URL" in run("migrate").stderr
    assert "No local stack is running in typo" in run("migrate", "--state-dir", "typo").stderr
    Path(".dev").mkdir()
    assert "Choose with --database-url" in run("migrate").stderr
    assert "No local stack is running in .dev" in run("migrate", "--state-dir", ".dev").stderr
    monkeypatch.delenv("DATABASE_URL")
    assert "Or give --database-url or --stack" in run("migrate").stderr
