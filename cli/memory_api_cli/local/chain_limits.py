"""The default limits of Sui's GraphQL service, counted in the way that it counts them."""

from collections.abc import Iterator, Mapping
from typing import Any

import graphql

MOST_REQUEST_BYTES = 5000
MOST_INPUT_NODES = 300
DEEPEST_NESTING = 20
MOST_OUTPUT_NODES = 1_000_000
MOST_KEYS = 200
MOST_PAGES = 21
LARGEST_PAGE = 50
DEFAULT_PAGE = 20

_PAGED_FIELDS = ("objects", "dynamicFields")


def check_request(
    document: graphql.DocumentNode, variables: Mapping[str, Any], request_bytes: int
) -> None:
    """Raise if Sui would refuse this valid document. The bytes are those of the whole HTTP body."""
    _require_at_most(MOST_REQUEST_BYTES, request_bytes, "bytes")
    query = _Query(document, variables)
    # One by one, since fragments that spread each other can stand for billions of nodes.
    for count, depth in enumerate(query.input_depths(query.roots), 1):
        _require_at_most(DEEPEST_NESTING, depth, "levels")
        _require_at_most(MOST_INPUT_NODES, count, "nodes")
    _require_at_most(MOST_OUTPUT_NODES, query.output_nodes(query.roots), "output nodes")


class PageMeter:
    """Pages are counted as they are fetched, so those of a missing object cost nothing."""

    def __init__(self) -> None:
        self._pages = 0

    def count_one(self) -> None:
        self._pages += 1
        _require_at_most(MOST_PAGES, self._pages, "pages", "RESOURCE_EXHAUSTED")


class _Query:
    def __init__(self, document: graphql.DocumentNode, variables: Mapping[str, Any]) -> None:
        self._variables = dict(variables)
        self._fragments: dict[str, graphql.FragmentDefinitionNode] = {}
        self.roots: list[graphql.SelectionNode] = []
        for definition in document.definitions:
            if isinstance(definition, graphql.FragmentDefinitionNode):
                self._fragments[definition.name.value] = definition
            elif isinstance(definition, graphql.OperationDefinitionNode):
                self.roots += definition.selection_set.selections

    def input_depths(self, nodes: list[graphql.SelectionNode], depth: int = 1) -> Iterator[int]:
        """A fragment, named or inline, is a node and a level, and counts in full at each use."""
        for node in nodes:
            yield depth
            yield from self.input_depths(self._children(node), depth + 1)

    def output_nodes(self, nodes: list[graphql.SelectionNode], page_size: int = 0) -> int:
        """Each field and each item of a list, if all lists came back full. Fragments are free."""
        total = 0
        for node in nodes:
            children = self._children(node)
            if not isinstance(node, graphql.FieldNode):
                total += self.output_nodes(children, page_size)
            elif node.name.value in _PAGED_FIELDS:
                first = self._argument(node, "first")
                size = first if isinstance(first, int) else DEFAULT_PAGE
                _require_at_most(LARGEST_PAGE, size, "items in a page")
                total += 1 + self.output_nodes(children, size)
            elif node.name.value == "nodes":
                total += 1 + page_size * (1 + self.output_nodes(children))
            elif isinstance(keys := self._argument(node, "keys"), list):
                _require_at_most(MOST_KEYS, len(keys), "keys")
                total += 1 + len(keys) * (1 + self.output_nodes(children))
            else:
                total += 1 + self.output_nodes(children)
        return total

    def _children(self, node: graphql.SelectionNode) -> list[graphql.SelectionNode]:
        holder: Any = node
        if isinstance(node, graphql.FragmentSpreadNode):
            holder = self._fragments[node.name.value]
        return list(holder.selection_set.selections) if holder.selection_set else []

    def _argument(self, field: graphql.FieldNode, name: str) -> object:
        for argument in field.arguments or ():
            if argument.name.value == name:
                return graphql.value_from_ast_untyped(argument.value, self._variables)
        return None


def _require_at_most(
    limit: int, count: int, what: str, code: str = "GRAPHQL_VALIDATION_FAILED"
) -> None:
    if count > limit:
        raise graphql.GraphQLError(f"Request has over {limit} {what}", extensions={"code": code})
