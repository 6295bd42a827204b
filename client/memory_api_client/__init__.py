"""A client for Memory API, and for a Walrus Memory relayer's read API. See docs/client.md."""

from memory_api_client import errors
from memory_api_client.async_client import AsyncClient
from memory_api_client.client import Changes, Client, Replica
from memory_api_client.connection import Credential
from memory_api_client.credentials import (
    ApiKey,
    DelegateKey,
    OwnerToken,
    ServiceCredential,
)
from memory_api_client.errors import MemoryApiError
from memory_api_client.feed import Page
from memory_api_client.models import Agent, Change, Deletion, Memory, Namespace, Resync, Summary
from memory_api_client.replica import SyncReport

__all__ = [
    "Agent",
    "ApiKey",
    "AsyncClient",
    "Change",
    "Changes",
    "Client",
    "Credential",
    "DelegateKey",
    "Deletion",
    "Memory",
    "MemoryApiError",
    "Namespace",
    "OwnerToken",
    "Page",
    "Replica",
    "Resync",
    "ServiceCredential",
    "Summary",
    "SyncReport",
    "errors",
]
