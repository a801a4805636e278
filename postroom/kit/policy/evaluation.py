"""Deciding a request: a denial wins, the owner needs no grant, and everyone else needs one."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from postroom.kit.arns import Arn
from postroom.kit.errors import AccessDenied
from postroom.kit.identity import Caller
from postroom.kit.policy.document import parse_policy
from postroom.kit.policy.statements import Statement

# No policy can take these from the owner, who could otherwise never undo a mistaken denial.
_OWNER_ALWAYS_MAY = frozenset(
    {"GetQueueAttributes", "SetQueueAttributes", "DeleteQueue"}
    | {"GetTopicAttributes", "SetTopicAttributes", "DeleteTopic"}
)
# No policy can give these to another account, even by "sqs:*".
OWNER_ONLY_ON_QUEUES = frozenset(
    {"CreateQueue", "DeleteQueue", "ListQueues", "SetQueueAttributes"}
    | {"AddPermission", "RemovePermission", "TagQueue", "UntagQueue", "ListQueueTags"}
)


def authorize(
    caller: Caller,
    action: str,
    resource: Arn,
    policy: str,
    *,
    strict: bool,
    context: Mapping[str, str | list[str]] | None = None,
) -> None:
    """Raise AccessDenied unless the caller may take the action, such as "SendMessage".

    `policy` is the resource's own, or "". `context` adds condition keys, such as "sns:Protocol".
    """
    same_account = caller.account == resource.account
    is_owner = same_account and not caller.service
    # AWS refuses a topic even its own account's queue until a policy admits it.
    if not policy and (is_owner or (same_account and not strict)):
        return
    if is_owner and action in _OWNER_ALWAYS_MAY:
        return

    denials, grants = parse_policy(policy or "{}")
    if is_owner and not denials:
        return
    request = _Request(caller, action, resource, strict, context or {})
    for statement in denials:
        if request.falls_under(statement):
            raise request.refusal(f"{statement.name} of its policy denies it")
    if is_owner:
        return
    if resource.service == "sqs" and action in OWNER_ONLY_ON_QUEUES:
        raise request.refusal("no statement allows it, or can: it is for the queue's owner alone")
    if not any(map(request.falls_under, grants)):
        raise request.refusal(
            "no statement allows it" + ("" if policy else ", as it has no policy")
        )


@dataclass(slots=True)
class _Request:
    caller: Caller
    action: str
    resource: Arn
    strict: bool
    context: Mapping[str, str | list[str]]

    @property
    def full_action(self) -> str:
        return f"{self.resource.service}:{self.action}"

    def falls_under(self, statement: Statement) -> bool:
        return (
            statement.principals.cover(self.caller.principal)
            and all(each.holds(self._values_of(each.key)) for each in statement.conditions)
            and statement.actions.cover(self.full_action.lower())
            and statement.resources.cover(str(self.resource))
        )

    def refusal(self, why: str) -> AccessDenied:
        who = self.caller.principal
        if self.caller.source_arn:
            who += f", acting for {self.caller.source_arn},"
        return AccessDenied(f"{who} may not call {self.full_action} on {self.resource}: {why}")

    def _values_of(self, key: str) -> Sequence[str]:
        for name, given in self.context.items():
            if name.lower() == key:
                return [given] if isinstance(given, str) else given
        value = _KEYS[key](self) if key in _KEYS else ""
        return [value] if value else []


# The keys that every request brings, each worked out only if a condition asks. "" is absent.
_KEYS: dict[str, Callable[[_Request], str]] = {
    "aws:principalaccount": lambda r: "" if r.caller.service else r.caller.account,
    "aws:principalarn": lambda r: "" if r.caller.service else r.caller.principal,
    "aws:principalservicename": lambda r: r.caller.service,
    "aws:principalisawsservice": lambda r: "true" if r.caller.service else "false",
    "aws:sourcearn": lambda r: r.caller.source_arn if r.caller.service else "",
    "aws:sourceaccount": lambda r: r.caller.account if r.caller.service else "",
    # Set for accounts too: it is how a topic's default policy names the owner.
    "aws:sourceowner": lambda r: r.caller.account,
    "aws:resourceaccount": lambda r: r.resource.account,
    "aws:requestedregion": lambda r: r.resource.region,
    # Loopback has no TLS, and a statement that demands it should not stop a local run. One AWS
    # service always reaches another securely.
    "aws:securetransport": lambda r: "false" if r.strict and not r.caller.service else "true",
    "aws:currenttime": lambda _: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
    "aws:epochtime": lambda _: str(int(time.time())),
}
