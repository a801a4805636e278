"""A call as a policy sees it: who makes it, on what, and the keys that conditions can ask for."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from postroom.kit.arns import Arn
from postroom.kit.errors import AccessDenied, InvalidField, quoted
from postroom.kit.identity import Caller
from postroom.kit.policy.statements import Statement, root_of

# Room for the longest endpoint, or for the keys of fifty tags.
_MAX_CHARACTERS_IN_A_KEY = 8192


@dataclass(slots=True)
class Request:
    caller: Caller
    action: str
    resource: Arn
    is_secure: bool
    context: Mapping[str, str | list[str]]

    def falls_under(self, statement: Statement, through_account: bool = True) -> bool:
        """`through_account`: whether a statement about an account is about its users too."""
        caller = self.caller
        spellings = [caller.principal]
        if caller.user and through_account:
            spellings.append(root_of(caller.account))
        return (
            statement.principals.cover(spellings)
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
_KEYS: dict[str, Callable[[Request], str]] = {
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
    # One AWS service always reaches another securely.
    "aws:securetransport": lambda r: "true" if r.is_secure or r.caller.service else "false",
    "aws:currenttime": lambda _: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
    "aws:epochtime": lambda _: str(int(time.time())),
}
