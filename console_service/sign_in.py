"""On a server that has credentials, keeping the console for its operators.

The console calls the services with their own token, and so sees every account. A program sends
"Bearer <access key>:<secret key>". A browser asks its user for the same two as a name and password.
"""

import base64
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from postroom.kit.errors import Unauthenticated
from postroom.kit.security.authentication import Authenticator


class OperatorsOnly:
    def __init__(self, app: ASGIApp, authenticator: Authenticator) -> None:
        self._app = app
        self._authenticator = authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refusal(scope) or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        if not self._authenticator.principals or scope["path"] == "/healthz":
            return None
        authorization = _as_bearer(Headers(scope=scope).get("authorization", ""))
        try:
            principal = self._authenticator.identify(authorization)
        except Unauthenticated as error:
            challenge = {"WWW-Authenticate": 'Basic realm="Postroom"'}
            return PlainTextResponse(f"Sign in: {error}.\n", 401, challenge)
        # Any application may add its spans.
        if principal and not principal.is_operator and scope["path"] != "/v1/traces":
            return PlainTextResponse("The console is for those with `operator = true`.\n", 403)
        return None


def _as_bearer(authorization: str) -> str:
    scheme, _, encoded = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return f"Bearer {base64.b64decode(encoded).decode()}"
    return authorization
