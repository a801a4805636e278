"""Who is calling, and how that travels in gRPC metadata."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from postroom.kit.arns import Arn
from postroom.kit.errors import InvalidField, quoted

DEFAULT_ACCOUNT = "000000000000"
DEFAULT_REGION = "us-east-1"
SNS_PRINCIPAL = "sns.amazonaws.com"

ACCOUNT = re.compile(r"[0-9]{12}")
REGION = re.compile(r"[a-zA-Z0-9_-]{1,64}")

Metadata = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Caller:
    account: str = DEFAULT_ACCOUNT
    region: str = DEFAULT_REGION
    # Set when an AWS service acts for one of the account's resources, as SNS does for a topic.
    service: str = ""
    source_arn: str = ""

    @cached_property
    def principal(self) -> str:
        return self.service or f"arn:aws:iam::{self.account}:root"

    @cached_property
    def metadata(self) -> Metadata:
        pairs = (
            ("postroom-account", self.account),
            ("postroom-region", self.region),
            ("postroom-service", self.service),
            ("postroom-source-arn", self.source_arn),
        )
        return tuple(pair for pair in pairs if pair[1])

    @staticmethod
    def from_metadata(metadata: dict[str, str]) -> "Caller":
        return checked_caller(
            metadata.get("postroom-account", DEFAULT_ACCOUNT),
            metadata.get("postroom-region", DEFAULT_REGION),
            metadata.get("postroom-service", ""),
            metadata.get("postroom-source-arn", ""),
        )


def owner_of(arn: str) -> Caller:
    identity = Arn.parse(arn)
    return Caller(identity.account, identity.region)


@lru_cache(maxsize=256)
def checked_caller(account: str, region: str, service: str = "", source_arn: str = "") -> Caller:
    if not ACCOUNT.fullmatch(account):
        raise InvalidField(f"must be 12 digits, not {quoted(account)}", "account")
    if not REGION.fullmatch(region):
        raise InvalidField(f"must be a name such as us-east-1, not {quoted(region)}", "region")
    return Caller(account, region, service, source_arn)
