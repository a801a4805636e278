"""A function behind a URL that speaks Lambda's Invoke API."""

from delivery_service.aws_signatures import Signer
from delivery_service.destinations.interface import Delivered, GiveUp, Outcome
from delivery_service.functions.interface import (
    MAX_PAYLOAD_BYTES,
    Function,
    FunctionFailed,
    Invocation,
)
from delivery_service.providers import FunctionSettings
from delivery_service.web import TIMEOUT, Reply, WebClient
from postroom.kit import backoff
from postroom.kit.telemetry import xray


class RemoteFunction(Function):
    schedule = backoff.AWS_ENDPOINTS

    def __init__(self, name: str, settings: FunctionSettings, web: WebClient) -> None:
        super().__init__(settings)
        self._url = settings.url or ""
        if not self._url.endswith("/invocations"):
            self._url = f"{self._url.rstrip('/')}/2015-03-31/functions/{name}/invocations"
        # The other side enforces the timeout, and may need a while to start the function first.
        self._patience = settings.timeout + TIMEOUT
        self._signer = Signer(settings.credentials, "lambda")
        self._web = web

    async def call(self, invocation: Invocation) -> bytes:
        reply = await self._invoke("RequestResponse", invocation)
        if not isinstance(reply.outcome, Delivered):
            raise FunctionFailed(reply.outcome.detail)
        if reply.body is None:
            raise FunctionFailed("its result was cut short, or is larger than 6 MB")
        return reply.body

    async def notify(self, invocation: Invocation) -> Outcome:
        return (await self._invoke("Event", invocation)).outcome

    async def _invoke(self, invocation_type: str, invocation: Invocation) -> Reply:
        url, event, span = self._url, invocation.event, invocation.span
        headers = {"Content-Type": "application/json", "X-Amz-Invocation-Type": invocation_type}
        async with self._places:
            headers = self._signer.signed("POST", url, headers, event)
            if span.traceparent:
                headers |= {**dict(span.metadata), "X-Amzn-Trace-Id": xray.header_of(span)}
            reply = await self._web.send(
                "POST", url, headers, event, self._patience, MAX_PAYLOAD_BYTES
            )
        # The status is 200 even when the function fails.
        if "X-Amz-Function-Error" in reply.headers:
            return Reply(GiveUp("the function failed", status_code=reply.outcome.status_code))
        return reply
