"""The last release passes its own tests, under its deployed roles, after today's migration."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.upgrade.releases import LAST_RELEASE, environment_of

PLUGIN = Path(__file__).with_name("on_the_new_schema.py")
# Between them: every operation of the API's description, each MCP tool, the console's pages, the
# feed, maintenance and the indexer.
ITS_TESTS = (
    "tests/openapi/test_replies.py::test_every_operation_succeeds_with_each_credential_and_only_the_scope_that_it_names",
    "tests/mcp_server/test_tools.py",
    "tests/console/test_pages.py",
    "tests/console/test_import_export.py",
    "tests/feed/test_publishing.py",
    "tests/maintenance",
    "tests/content/test_meaning.py",
)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_every_route_and_scheduled_job_of_the_last_release_works_on_the_new_schema(tmp_path):
    folder = tmp_path / "release"
    released = environment_of(LAST_RELEASE, folder)
    shutil.copy(PLUGIN, folder)
    plugins = ["-p", "tests.deploy.under_roles", "-p", PLUGIN.stem]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-n", "2", *plugins, *ITS_TESTS],
        cwd=folder,
        env={name: value for name, value in released.items() if not name.startswith("PYTEST_")},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-8000:]
