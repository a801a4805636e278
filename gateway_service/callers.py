"""Who a request is from, going by the credentials that it names. They are not verified."""

from functools import lru_cache

from postroom.kit.identity import ACCOUNT, DEFAULT_ACCOUNT, DEFAULT_REGION, Caller, checked_caller


def scope_in(authorization: str) -> str:
    """The "<key>/<date>/<region>/<service>/aws4_request" of a Signature V4 header."""
    return authorization.partition("Credential=")[2].partition(",")[0]


@lru_cache(maxsize=256)
def caller_of(scope: str) -> Caller:
    """A twelve-digit access key is taken as the account, so that labs can play several."""
    parts = scope.rsplit("/", 4)
    key, region = (parts[0], parts[2]) if len(parts) == 5 else (scope, "")
    account = key if ACCOUNT.fullmatch(key) else DEFAULT_ACCOUNT
    return checked_caller(account, region or DEFAULT_REGION)
