"""What a function loads, when it is started as Lambda starts it."""

import json
import subprocess
import sys

import pytest

from functions import handlers
from memory_api.db.connection import database
from tests.deploy.tools import ROOT

PROBE = """
import gc, json, sys
from functions import handlers
assert callable(getattr(handlers, sys.argv[1]))
from memory_api.config import secrets_manager
assert gc.isenabled() and gc.get_freeze_count()
print(json.dumps(list(sys.modules)))
"""


@pytest.mark.parametrize("function", ["memories", "mcp_server"])
def test_it_loads_neither_an_aws_client_nor_templates_and_then_collects_garbage(function):
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", PROBE, function], cwd=ROOT))
    assert f"functions.{function}.app" in loaded
    assert {"botocore.client", "jinja2", "redis.client", "mcp.client.client"}.isdisjoint(loaded)


@pytest.mark.slow
def test_the_libraries_work_as_usual_when_they_are_loaded_in_part():
    program = """
import sys, pytest
from functions.loading import loading_less
with loading_less(has_mcp=True):
    pass
sys.exit(pytest.main(["-q", "-x", *sys.argv[1:]]))
"""
    tests = ["tests/api", "tests/oauth", "tests/deploy/test_redis_cluster.py"]
    subprocess.run([sys.executable, "-c", program, *tests], cwd=ROOT, check=True)


def test_a_function_that_queries_has_logged_in_before_its_first_request(service):
    program = """
from functions import handlers
from memory_api.db import connection, redis_store
handlers.LOGIN_SECONDS = 60
handlers.memories
assert len(connection.database()._idle) == len(redis_store._store()._idle) == 1
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


@pytest.mark.parametrize("role", ["reader", "writer"])
def test_each_role_may_warm_up_since_a_failure_would_be_silent(stack, role):
    stack.become(role)
    assert database().read(handlers._WARM_UP)
