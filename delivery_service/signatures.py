"""Signing envelopes, which takes longer than all the rest of a delivery.

A signature does not cover the subscriber, so one serves every copy of a message. They are made in
other threads, several to a job, while the event loop goes on.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from delivery_service.delivery import Delivery

if TYPE_CHECKING:
    from delivery_service.signing_identity import SigningIdentity

# In the order that they are signed in. An envelope has some of them.
_SIGNED_FIELDS = (
    "Message",
    "MessageId",
    "Subject",
    "SubscribeURL",
    "Timestamp",
    "Token",
    "TopicArn",
    "Type",
)
_REMEMBERED = 4096
# Few enough that a large batch is spread over the cores.
_PER_JOB = 16

# A message's id, and which of its bodies it is.
_Key = tuple[str, str]
_Unsigned = tuple[Delivery, Mapping[str, str]]


class Signatures:
    def __init__(self) -> None:
        self._jobs: OrderedDict[_Key, asyncio.Future[dict[_Key, str]]] = OrderedDict()

    async def of(self, identity: "SigningIdentity", batch: Sequence[_Unsigned]) -> list[str]:
        keys = [(each.notification.message_id, each.variant) for each, _ in batch]
        new = [each for each in zip(keys, batch, strict=True) if each[0] not in self._jobs]
        for start in range(0, len(new), _PER_JOB):
            share = dict(new[start : start + _PER_JOB])
            job = asyncio.get_running_loop().run_in_executor(None, _sign, identity, share)
            self._jobs.update(dict.fromkeys(share, job))
        jobs = [self._jobs[key] for key in keys]
        while len(self._jobs) > _REMEMBERED:
            self._jobs.popitem(last=False)
        if unfinished := {job for job in jobs if not job.done()}:
            # Other lanes await them too. Unlike `gather`, this leaves them be if it is cancelled.
            await asyncio.wait(unfinished)
        return [job.result()[key] for key, job in zip(keys, jobs, strict=True)]


def _sign(identity: "SigningIdentity", share: dict[_Key, _Unsigned]) -> dict[_Key, str]:
    return {
        key: identity.sign(
            "".join(f"{name}\n{fields[name]}\n" for name in _SIGNED_FIELDS if name in fields),
            delivery.notification.signature_version,
        )
        for key, (delivery, fields) in share.items()
    }
