"""Warm MCP tool calls, beside the same operations over REST."""

import json
from functools import partial

from benchmarks import harness
from memory_api_cli.server.events import http_event
from memory_api_cli.server.gateway import invoke

MODERN = "2026-07-28"


def tool_request(key, tool, modern=True, **arguments):
    headers = {
        "authorization": f"Bearer {key}",
        "content-type": "application/json",
        "accept": "application/json, text/event-stream",
    }
    params = {"name": tool, "arguments": arguments}
    if modern:
        headers |= {"mcp-protocol-version": MODERN, "mcp-method": "tools/call", "mcp-name": tool}
        params["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": MODERN,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
    return headers, {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def tool_event(key, tool, modern=True, **arguments):
    headers, body = tool_request(key, tool, modern, **arguments)
    return http_event("POST", "/mcp", headers.items(), json.dumps(body).encode())


def succeed(event):
    reply = invoke(event)
    assert reply["statusCode"] < 300, reply
    assert '"isError":true' not in reply["body"], reply


def main():
    with harness.stack() as stack:
        key = stack.description["demo"]["api_key"]
        note = {"content": "Ana takes green tea at four, and never coffee", "path": "people/ana"}
        work = {
            "remember": (
                note,
                http_event("POST", "/v1/remember", [("x-api-key", key)], json.dumps(note).encode()),
            ),
            "recall": (
                {"query": "tea"},
                http_event("GET", "/v1/recall?query=tea", [("x-api-key", key)]),
            ),
        }
        rows = []
        for tool, (arguments, rest) in work.items():
            events = [
                rest,
                *(tool_event(key, tool, modern, **arguments) for modern in (True, False)),
            ]
            rows.append(
                (tool, *harness.medians([lambda e=event: partial(succeed, e) for event in events]))
            )
            stack.settle()
    header = ("Operation", "REST, ms", f"MCP {MODERN}, ms", "Older MCP, ms")
    harness.print_table("MCP, warm", header, rows)


if __name__ == "__main__":
    main()
