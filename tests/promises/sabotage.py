"""Breaks one mechanism on purpose. Each break fails loudly if the code it edits has moved on."""

import inspect
import textwrap


def _edited(source, old, new):
    assert old in source, f"nothing to break: {old!r} is gone"
    return source.replace(old, new)


def break_sql(service, routine, old, new):
    source = service.value("SELECT pg_get_functiondef(%s::regproc)", f"memory_api.{routine}")
    service.db.execute(_edited(source, old, new))


def break_lua(monkeypatch, script, old, new):
    monkeypatch.setattr(script, "_source", _edited(script._source.decode(), old, new).encode())


def break_python(monkeypatch, function, old, new):
    """Swaps the function's code, so that modules which have imported it by name are broken too."""
    names = {}
    exec(
        _edited(textwrap.dedent(inspect.getsource(function)), old, new), function.__globals__, names
    )
    monkeypatch.setattr(function, "__code__", names[function.__name__].__code__)
