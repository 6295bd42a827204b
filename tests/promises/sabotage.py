"""Breaks one mechanism on purpose. Each break fails loudly if the code it edits has moved on."""

import inspect
import textwrap

from memory_api.db import release

_DEFINITION = """
    SELECT pg_get_functiondef(oid) FROM pg_proc
    WHERE proname = %s AND pronamespace::regnamespace::text IN ('memory_api', %s)
"""


def _edited(source, old, new):
    assert old in source, f"nothing to break: {old!r} is gone"
    return source.replace(old, new)


def break_sql(service, routine, old, new):
    source = service.value(_DEFINITION, routine, release.schema())
    service.db.execute(_edited(source, release.resolved(old), new))


def break_lua(monkeypatch, script, old, new):
    monkeypatch.setattr(script, "_source", _edited(script._source.decode(), old, new).encode())


def break_python(monkeypatch, function, old, new):
    """Swaps the function's code, so that modules which have imported it by name are broken too."""
    names = {}
    exec(
        _edited(textwrap.dedent(inspect.getsource(function)), old, new), function.__globals__, names
    )
    monkeypatch.setattr(function, "__code__", names[function.__name__].__code__)
