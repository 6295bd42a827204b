"""Amazon's Titan Text Embeddings V2, which reads many languages, through Bedrock."""

import zlib
from typing import Any

import boto3
import msgspec
import numpy as np
from botocore.config import Config

from memory_api.search import vectors
from memory_api.search.models import Reading

DIMENSIONS = 512
# A kept connection can die while the function is frozen, so a call is tried twice. The pause is up
# to 50 ms, or a second after throttling. A request goes on by words when this is over.
_CONFIG = Config(
    connect_timeout=1, read_timeout=1.5, retries={"mode": "standard", "total_max_attempts": 2}
)


def _ignore_retry_after(response_dict: dict[str, Any], **_: object) -> None:
    """botocore would obey it for up to five seconds more."""
    response_dict["headers"].pop("x-amz-retry-after", None)


class _Reply(msgspec.Struct):
    embedding: list[float]


class BedrockModel:
    def __init__(self, name: str) -> None:
        self.id = zlib.crc32(f"{name} {DIMENSIONS}".encode()) >> 1
        self._name = name
        self._client = boto3.client("bedrock-runtime", config=_CONFIG)
        self._client.meta.events.register("before-parse", _ignore_retry_after)

    def reads(self, text: str) -> Reading:
        return "yes"

    def embed(self, text: str) -> vectors.Vector:
        body = msgspec.json.encode({"inputText": text, "dimensions": DIMENSIONS, "normalize": True})
        reply = self._client.invoke_model(
            modelId=self._name, body=body, contentType="application/json", accept="application/json"
        )
        values = msgspec.json.decode(reply["body"].read(), type=_Reply).embedding
        return vectors.unit(np.array(values, np.float32).reshape(DIMENSIONS))
