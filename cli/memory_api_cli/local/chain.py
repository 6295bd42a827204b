"""A local chain that answers Sui's GraphQL, so that the production client is the only client."""

import base64
import hashlib
import sqlite3
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import graphql
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from memory_api.chain.deployment import Deployment
from memory_api_cli.local.chain_limits import DEFAULT_PAGE, LARGEST_PAGE, PageMeter, check_request
from memory_api_cli.local.ledger import EPOCH_MS, Ledger
from memory_api_common import base64url
from memory_api_common.addresses import address_of, parse_address

Node = dict[str, Any]

SCHEMA = graphql.build_schema(Path(__file__).with_name("chain.graphql").read_text())
STAKING_VERSION = "3"


def _local_id(name: str) -> str:
    return "0x" + hashlib.sha256(f"memory-api local {name}".encode()).hexdigest()


ACCOUNTS_TABLE_ID = _local_id("accounts table")
LOCAL_IDS = {
    "MEMWAL_PACKAGE_ID": _local_id("package"),
    "MEMWAL_REGISTRY_ID": _local_id("registry"),
    "WALRUS_PACKAGE_ID": _local_id("walrus package"),
    "WALRUS_STAKING_ID": _local_id("walrus staking"),
}


class LocalChain:
    def __init__(self, ledger: Ledger, ids: Deployment) -> None:
        self._ledger = ledger
        self._ids = ids

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            asked, size = await request.json(), len(await request.body())
            response = JSONResponse(self.answer(asked["query"], asked.get("variables"), size))
        except (ValueError, TypeError, KeyError):
            response = JSONResponse({"errors": [{"message": "not a GraphQL request"}]}, 400)
        await response(scope, receive, send)

    def answer(self, query: str, variables: Node | None, request_bytes: int) -> Node:
        document, errors = _checked(query)
        if document is None or errors:
            return {"data": None, "errors": [error.formatted for error in errors]}
        try:
            check_request(document, variables or {}, request_bytes)
        except graphql.GraphQLError as refusal:
            return {"data": None, "errors": [refusal.formatted]}
        root = {
            "address": self._address,
            "chainIdentifier": "local",
            "checkpoint": {"timestamp": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}Z"},
            "multiGetObjects": self._objects,
            "object": self._object,
            "serviceConfig": {"maxPageSize": LARGEST_PAGE},
            "type": self._type,
        }
        result = graphql.execute_sync(SCHEMA, document, root, PageMeter(), variables)
        return dict(result.formatted)

    def _type(self, _: object, type: str) -> Node | None:
        known = (self._ids.account_type, self._ids.registry_type, self._ids.blob_type)
        return {"repr": type} if type in known else None

    def _objects(self, info: object, keys: list[Node]) -> list[Node | None]:
        return [self._object(info, key["address"]) for key in keys]

    def _object(self, _: object, address: str) -> Node | None:
        address = _sui_address(address)
        if address == self._ids.registry_id:
            table = {"id": ACCOUNTS_TABLE_ID, "size": str(len(self._ledger.accounts()))}
            return _object(1, self._ids.registry_type, {"id": address, "accounts": table})
        if address == self._ids.walrus_staking_id:
            return self._staking(address)
        account = self._ledger.account(address)
        if account is None or account["id"] != address:
            return None
        keys = [
            {
                "public_key": base64.b64encode(key["public_key"]).decode(),
                "label": key["label"],
                "sui_address": address_of(key["public_key"]),
                "created_at": "0",
            }
            for key in self._ledger.keys(address)
        ]
        fields = {
            "id": address,
            "owner": account["owner"],
            "created_at": "0",
            "active": bool(account["active"]),
            "delegate_keys": keys,
        }
        return _object(account["version"], self._ids.account_type, fields)

    def _staking(self, address: str) -> Node:
        epoch, started_ms = self._ledger.clock()
        walrus = self._ids.walrus_package_id
        state = {
            "epoch": epoch,
            "epoch_duration": str(EPOCH_MS),
            "epoch_state": {"@variant": "EpochChangeDone", "pos0": str(started_ms)},
        }
        field = {
            "name": {"json": STAKING_VERSION},
            "value": _value(f"{walrus}::staking_inner::StakingInnerV1", state),
        }
        fields = {"id": address, "version": STAKING_VERSION}
        staking = _object(epoch, f"{walrus}::staking::Staking", fields)

        def dynamic_fields(info: Any, first: int = DEFAULT_PAGE) -> Node:
            info.context.count_one()
            return {"nodes": [field][:first]}

        return staking | {"dynamicFields": dynamic_fields}

    def _address(self, _: object, address: str) -> Node:
        address = _sui_address(address)

        def dynamic_field(_: object, name: Node) -> Node | None:
            owner = "0x" + base64.b64decode(name["bcs"]).hex()
            account = self._ledger.account(owner)
            if address != ACCOUNTS_TABLE_ID or account is None or account["owner"] != owner:
                return None
            return {"value": _value("0x2::object::ID", account["id"])}

        def objects(
            info: Any,
            first: int = DEFAULT_PAGE,
            after: str | None = None,
            filter: Node | None = None,
        ) -> Node:
            info.context.count_one()
            wanted = (filter or {}).get("type") in (None, self._ids.blob_type)
            rows = self._ledger.blobs(address, after or "", first + 1) if wanted else []
            nodes = [self._blob(row) for row in rows[:first]]
            last = nodes[-1]["address"] if nodes else None
            return {
                "pageInfo": {"hasNextPage": len(rows) > first, "endCursor": last},
                "nodes": nodes,
            }

        return {"dynamicField": dynamic_field, "objects": objects}

    def _blob(self, row: sqlite3.Row) -> Node:
        fields = {
            "id": row["id"],
            "blob_id": str(int.from_bytes(base64url.decode(row["blob_id"]), "little")),
            "certified_epoch": 1 if row["certified"] else None,
            "storage": {"start_epoch": 1, "end_epoch": row["end_epoch"]},
        }
        return {"address": row["id"], "contents": _value(self._ids.blob_type, fields)}


@lru_cache(maxsize=64)
def _checked(query: str) -> tuple[graphql.DocumentNode | None, list[graphql.GraphQLError]]:
    try:
        document = graphql.parse(query)
    except graphql.GraphQLError as error:
        return None, [error]
    return document, graphql.validate(SCHEMA, document)


def _sui_address(text: str) -> str:
    address = parse_address(text) if text.startswith("0x") else None
    if address is None:
        raise graphql.GraphQLError("Invalid SuiAddress")
    return address


def _value(move_type: str, json: object) -> Node:
    return {"__typename": "MoveValue", "type": {"repr": move_type}, "json": json}


def _object(version: int, move_type: str, fields: Node) -> Node:
    return {"version": version, "asMoveObject": {"contents": _value(move_type, fields)}}
