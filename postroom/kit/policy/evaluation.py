"""Deciding a request: a denial wins, the owner needs no grant, and everyone else needs one."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from postroom.kit.arns import Arn
from postroom.kit.errors import AccessDenied, InvalidField, quoted
from postroom.kit.identity import SNS_PRINCIPAL, Caller
from postroom.kit.policy.document import parse_identity_policy, parse_policy
from postroom.kit.policy.statements import Statement

# Room for the longest endpoint, or for the keys of fifty tags.
_MAX_CHARACTERS_IN_A_KEY = 8192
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
    over_tls: bool = False,
    context: Mapping[str, str | list[str]] | None = None,
) -> None:
    """Raise AccessDenied unless the caller may take the action, such as "SendMessage".

    `policy` is the resource's own, or "". `context` adds condition keys, such as "sns:Protocol".
    """
    same_account = caller.account == resource.account
    is_owner = same_account and not caller.service and not caller.user
    # AWS refuses a topic even its own account's queue until a policy admits it.
    is_let_in = same_account and caller.service == SNS_PRINCIPAL and not strict
    if not policy and (is_owner or is_let_in):
        return
    if is_owner and action in _OWNER_ALWAYS_MAY:
        return

    denials, grants = parse_policy(policy or "{}")
    if is_owner and not denials:
        return
    request = _Request(
        caller, f"{resource.service}:{action}", resource, over_tls or not strict, context or {}
    )
    for statement in denials:
        # NotPrincipal spares only those it names, and not every user of a named account.
        if request.falls_under(statement, through_account=not statement.principals.negated):
            raise request.refusal(f"{statement.name} of its policy denies it")
    if is_owner:
        return
    if caller.user:
        # Within an account either policy is enough. Across accounts both must allow it.
        has_own_grant = _user_is_allowed(request)
        if same_account and has_own_grant:
            return
        if not same_account and not has_own_grant:
            raise request.refusal("no statement of the user's own policy allows it")
    if (
        resource.service == "sqs"
        and action in OWNER_ONLY_ON_QUEUES
        and not (same_account and caller.user)
    ):
        raise request.refusal("no statement allows it, or can: it is for the queue's owner alone")
    # A grant to a user's own account only leaves the matter to the user's policy.
    if not any(request.falls_under(each, through_account=not same_account) for each in grants):
        raise request.refusal(
            "no statement allows it" + ("" if policy or caller.user else ", as it has no policy")
        )


def authorize_in_own_account(caller: Caller, action: str, name: str = "*") -> None:
    """For an action such as "sqs:ListQueues", which no resource's policy has a say in."""
    resource = Arn(action.partition(":")[0], caller.region, caller.account, name)
    request = _Request(caller, action, resource, is_secure=True, context={})
    if caller.service or (caller.user and not _user_is_allowed(request)):
        raise request.refusal("no statement of the caller's own policy allows it")


def _user_is_allowed(request: "_Request") -> bool:
    denials, grants = parse_identity_policy(request.caller.identity_policy)
    for statement in denials:
        if request.falls_under(statement):
            raise request.refusal(f"{statement.name} of the user's own policy denies it")
    return any(map(request.falls_under, grants))


@dataclass(slots=True)
class _Request:
    caller: Caller
    action: str
    resource: Arn
    is_secure: bool
    context: Mapping[str, str | list[str]]

    def falls_under(self, statement: Statement, through_account: bool = True) -> bool:
        """`through_account`: whether a statement about an account is about its users too."""
        caller = self.caller
        account = (
            (f"arn:aws:iam::{caller.account}:root",) if caller.user and through_account else ()
        )
        return (
            statement.principals.cover(caller.principal, *account)
            and all(each.holds(self._values_of(each.key)) for each in statement.conditions)
            and statement.actions.cover(self.action.lower())
            and statement.resources.cover(str(self.resource))
        )

    def refusal(self, why: str) -> AccessDenied:
        who = self.caller.principal
        if self.caller.source_arn:
            who += f", acting for {self.caller.source_arn},"
        denial = AccessDenied(f"{who} may not call {self.action} on {self.resource}: {why}")
        denial.rule = why
        return denial

    def _values_of(self, key: str) -> Sequence[str]:
        for name, given in self.context.items():
            if name.lower() == key:
                values = [given] if isinstance(given, str) else given
                # These are the caller's own words, which nothing has checked yet.
                if sum(len(each) + 1 for each in values) > _MAX_CHARACTERS_IN_A_KEY:
                    raise InvalidField(f"the request's {quoted(name)} is too long to be valid")
                return values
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
    # Set for an account's root too: it is how a topic's default policy names the owner.
    "aws:sourceowner": lambda r: "" if r.caller.user else r.caller.account,
    "aws:username": lambda r: r.caller.user,
    "aws:resourceaccount": lambda r: r.resource.account,
    "aws:requestedregion": lambda r: r.resource.region,
    "aws:sourceip": lambda r: "" if r.caller.service else r.caller.source_ip,
    # Unless --strict, a statement that demands TLS does not stop a local run that has none. One
    # AWS service always reaches another securely.
    "aws:securetransport": lambda r: "true" if r.is_secure or r.caller.service else "false",
    "aws:currenttime": lambda _: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
    "aws:epochtime": lambda _: str(int(time.time())),
}
