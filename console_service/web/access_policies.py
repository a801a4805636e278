"""The access policy that a form asks for: written by hand, or from two simple choices."""

import json

from console_service.web.forms import Form
from postroom.kit.arns import Arn
from postroom.kit.errors import InvalidField, MissingField, quoted
from postroom.kit.identity import ACCOUNT, Caller

# What the choices named "writers" and "readers" allow.
_ACTIONS = {
    "sqs": {
        "writers": ["sqs:SendMessage"],
        "readers": ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:ChangeMessageVisibility"],
    },
    "sns": {"writers": ["sns:Publish"], "readers": ["sns:Subscribe"]},
}
# Spaces count towards a policy's size, so a long one may have no room for them.
_LONGEST_TO_INDENT = 2048


def policy_in(form: Form, resource: Arn) -> str | None:
    """None leaves the resource to its own account."""
    if form.text("policy_method") == "advanced":
        return form.optional("access_policy")
    statements = [
        {
            "Sid": role,
            "Effect": "Allow",
            "Principal": {"AWS": principals},
            "Action": actions,
            "Resource": str(resource),
        }
        for role, actions in _ACTIONS[resource.service].items()
        if (principals := _principals(form, role))
    ]
    return json.dumps({"Version": "2012-10-17", "Statement": statements}) if statements else None


def policy_inputs(policy: str, default: str = "") -> dict[str, object]:
    """For `Form.filled`. `default` is the policy that the resource has until it is given one."""
    is_short = 0 < len(policy) <= _LONGEST_TO_INDENT
    return {
        "policy_method": "basic" if policy == default else "advanced",
        "access_policy": json.dumps(json.loads(policy), indent=2) if is_short else policy,
    }


def _principals(form: Form, role: str) -> list[str]:
    if form.text(role) == "everyone":
        return ["*"]
    if form.text(role) != "accounts":
        return []
    field = f"{role}_accounts"
    if not (accounts := form.words(field)):
        raise MissingField("must name at least one account", field)
    for account in accounts:
        if not ACCOUNT.fullmatch(account):
            raise InvalidField(f"must each be 12 digits, not {quoted(account)}", field)
    return [Caller(account).principal for account in accounts]
