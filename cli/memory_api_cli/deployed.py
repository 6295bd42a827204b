"""A deployed stack, reached with the caller's AWS credentials."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import boto3
import click
import msgspec
import tenacity
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from memory_api.admin.step import OperatorError, Step

# A step may run as long as Lambda allows, and one that made a key must not be sent twice.
_ONE_LONG_TRY = Config(read_timeout=910, tcp_keepalive=True, retries={"total_max_attempts": 1})
# Lambda puts an unused function to sleep. A call wakes it, and is refused until it is up.
_ASLEEP = (
    "CodeArtifactUserPendingException",
    "ENINotReadyException",
    "ResourceConflictException",
    "ResourceNotReadyException",
)
WAKING_SECONDS = 600
WAKING_PAUSE_SECONDS = 5.0


class DeployedStack:
    def __init__(self, name: str) -> None:
        with _aws_errors():
            self._aws = boto3.Session()
            [stack] = self._aws.client("cloudformation").describe_stacks(StackName=name)["Stacks"]
        self.status = stack["StackStatus"]
        self.parameters = {
            each["ParameterKey"]: each["ParameterValue"] for each in stack.get("Parameters", ())
        }
        # The same rule as the template's `IsProd`.
        kind = (self.parameters.get("Environment"), stack["StackName"])
        self.is_prod = kind[0] == "prod" or kind == ("auto", "memory-api-prod")
        self.outputs = {out["OutputKey"]: out["OutputValue"] for out in stack.get("Outputs", ())}
        if "AdminFunctionName" not in self.outputs:
            raise OperatorError(
                f"{name} is not a finished Memory API stack. Its status is {self.status}."
            )

    @cached_property
    def _lambda(self) -> Any:
        return self._aws.client("lambda", config=_ONE_LONG_TRY)

    def run_step(self, operation: str, arguments: Mapping[str, Any]) -> Step:
        until_awake = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_asleep),
            stop=tenacity.stop_after_delay(WAKING_SECONDS),
            wait=tenacity.wait_fixed(WAKING_PAUSE_SECONDS),
            before_sleep=_say_it_is_waking,
            reraise=True,
        )
        with _aws_errors():
            response = until_awake(
                self._lambda.invoke,
                FunctionName=self.outputs["AdminFunctionName"],
                Payload=msgspec.json.encode({"operation": operation, "arguments": arguments}),
            )
            reply = json.load(response["Payload"])
        if "FunctionError" in response:
            raise OperatorError(f"The admin function failed: {reply.get('errorMessage')}")
        if "error" in reply:
            raise OperatorError(reply["error"])
        return msgspec.convert(reply["step"], Step)

    def concurrency_limit(self) -> int:
        with _aws_errors():
            return int(self._lambda.get_account_settings()["AccountLimit"]["ConcurrentExecutions"])

    def log_lines(self, containing: str, since: float) -> list[str]:
        with _aws_errors():
            pages = self._aws.client("logs").get_paginator("filter_log_events")
            found = pages.paginate(
                logGroupName=self.outputs["FunctionLogGroup"],
                filterPattern=f'"{containing}"',
                startTime=int(since * 1000),
            )
            return list(found.search("events[].message"))


def _is_asleep(error: BaseException) -> bool:
    """Such a call never reached the function, so it is safe to send again."""
    return isinstance(error, ClientError) and error.response["Error"]["Code"] in _ASLEEP


def _say_it_is_waking(attempt: tenacity.RetryCallState) -> None:
    if attempt.attempt_number == 1:
        click.echo("Waiting for Lambda to wake the admin function. It can take minutes.", err=True)


@contextmanager
def _aws_errors() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        if _is_asleep(error):
            raise OperatorError(f"The admin function did not wake. Try again.\n{error}") from None
        raise OperatorError(
            f"{error}\nAWS_PROFILE and AWS_DEFAULT_REGION choose the account and the Region."
        ) from None
