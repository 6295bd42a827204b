"""What Python takes the database to be, held to the database."""

import re
from datetime import datetime
from types import NoneType, UnionType
from typing import Literal, get_args, get_origin, get_type_hints
from uuid import UUID

import msgspec
import pytest

import memory_api.api.catalog
import memory_api.search.background  # noqa: F401
from memory_api.db import release
from memory_api.db.commands import Command
from memory_api.memories.commands import Columns
from memory_api.transfer import records
from scripts import dump_schema

_FIELDS = """
    SELECT attname, format_type(atttypid, NULL) FROM pg_attribute
    WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped
"""
SQL_TYPES = {
    str: "text|uuid|jsonpath",
    int: "integer|bigint",
    float: "double precision",
    bool: "boolean",
    datetime: "timestamp with time zone",
    UUID: "uuid",
    # What an earlier routine gave.
    msgspec.Raw: ".*",
}


def sql_pattern(hint):
    if get_origin(hint) is UnionType or NoneType in get_args(hint):
        [hint] = set(get_args(hint)) - {NoneType}
    if get_origin(hint) is list:
        return rf"({sql_pattern(get_args(hint)[0])})\[\]"
    if isinstance(hint, type) and issubclass(hint, Command):
        return re.escape(release.resolved(hint.sql_type()))
    return "text" if get_origin(hint) is Literal else SQL_TYPES.get(hint, "jsonb")


def test_each_command_has_the_fields_of_its_type_in_sql(service):
    for command in Command.__subclasses__():
        held = dict(service.db.execute(_FIELDS, (release.resolved(command.sql_type()),)))
        hints = get_type_hints(command)
        assert held.keys() == hints.keys(), command
        for name, hint in hints.items():
            assert re.fullmatch(sql_pattern(hint), held[name]), (command, name)


@pytest.mark.parametrize(
    ("table", "fields"),
    [
        ("memories", Columns.__struct_fields__),
        ("memories", records.ExportedMemory.model_fields.keys() - {"status"}),
        ("memories", records.ExportedVersion.model_fields),
        ("knowledge_bases", records.ExportedBase.model_fields),
        ("knowledge_items", records.ExportedItem.model_fields),
    ],
)
def test_what_is_sent_as_columns_names_only_columns(service, table, fields):
    assert set(fields) <= dict(service.db.execute(_FIELDS, (f"memory_api.{table}",))).keys()


def test_the_schema_file_is_what_the_migrations_make(service):
    assert dump_schema.schema_of(service.database_url) == dump_schema.FILE.read_text(), (
        "make schema"
    )
