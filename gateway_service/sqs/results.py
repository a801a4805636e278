"""The reply to a batch, in which each entry succeeds or fails on its own."""

from collections.abc import Iterable
from typing import Any

from gateway_service.api import Output
from gateway_service.sqs.api import SQS
from postroom.api.sqs.v1.message_pb2 import EntryResult, SendResult
from postroom.kit.errors import PostroomError


def batch_reply(
    results: Iterable[EntryResult | SendResult], successes: Iterable[dict[str, Any]]
) -> Output:
    """`successes` has, for every entry, what to say of it if it succeeded."""
    successful, failed = [], []
    for result, success in zip(results, successes, strict=True):
        if result.HasField("error"):
            error = SQS.translate(PostroomError.from_entry(result.error))
            failed.append(
                {"Id": result.id, "SenderFault": True, "Code": error.code, "Message": error.message}
            )
        else:
            successful.append(success)
    return {"Successful": successful, "Failed": failed} if failed else {"Successful": successful}
