"""Deciding a request: a denial wins, the owner needs no grant, and everyone else needs one."""

from collections.abc import Mapping

from postroom.kit.arns import Arn
from postroom.kit.identity import SNS_PRINCIPAL, Caller
from postroom.kit.policy.document import parse_identity_policy, parse_policy
from postroom.kit.policy.request import Request

# No policy can take these from the owner, who could otherwise never undo a mistaken denial.
_OWNER_ALWAYS_MAY = frozenset(
    {"GetQueueAttributes", "SetQueueAttributes", "DeleteQueue"}
    | {"GetTopicAttributes", "SetTopicAttributes", "DeleteTopic"}
)
# No policy can give these to another account, even by "sqs:*".
_OWNER_ONLY_ON_QUEUES = frozenset(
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
    is_secure: bool,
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
    request = Request(caller, f"{resource.service}:{action}", resource, is_secure, context or {})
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
        and action in _OWNER_ONLY_ON_QUEUES
        and not (same_account and caller.user)
    ):
        raise request.refusal("no statement allows it, or can: it is for the queue's owner alone")
    # A grant to a user's own account only leaves the matter to the user's policy.
    if not any(request.falls_under(each, through_account=not same_account) for each in grants):
        raise request.refusal(
            "no statement allows it" + ("" if policy or caller.user else ", as it has no policy")
        )


def authorize_in_own_account(
    caller: Caller, action: str, name: str = "*", *, is_secure: bool
) -> None:
    """For an action such as "sqs:ListQueues", which no resource's policy has a say in."""
    resource = Arn(action.partition(":")[0], caller.region, caller.account, name)
    request = Request(caller, action, resource, is_secure, context={})
    if caller.service or (caller.user and not _user_is_allowed(request)):
        raise request.refusal("no statement of the caller's own policy allows it")


def _user_is_allowed(request: Request) -> bool:
    """Whether its own policy allows it. A denial there is raised, since nothing can outweigh it."""
    denials, grants = parse_identity_policy(request.caller.identity_policy)
    for statement in denials:
        if request.falls_under(statement):
            raise request.refusal(f"{statement.name} of the user's own policy denies it")
    return any(map(request.falls_under, grants))
