"""Taking over deliveries from the topic service."""

from delivery_service.destinations.registry import Destinations
from delivery_service.envelopes import TYPES
from delivery_service.store import deliveries, lanes, notifications
from delivery_service.store.deliveries import NewRow
from postroom.api.delivery.v1.service_pb2 import AcceptDeliveriesRequest
from postroom.kit import checks, hand_overs
from postroom.kit.errors import InvalidField
from postroom.kit.hand_overs import Place
from postroom.kit.runtime import Runtime


async def accept(
    runtime: Runtime, destinations: Destinations, request: AcceptDeliveriesRequest
) -> None:
    _check(request)
    async with runtime.db.transaction() as tx:
        now, rows = runtime.clock.now(), []
        place = await hand_overs.last_accepted(tx, request.stream)
        routes = [
            (
                await lanes.make_due(tx, target.subscription_arn or target.endpoint, now),
                target.SerializeToString(),
                0.0 if destinations.of(target).is_ordered else now,
            )
            for target in request.targets
        ]
        for fan_out in request.fan_outs:
            position = fan_out.position
            new = [each for each in fan_out.recipients if (position, each.number) > place]
            if not new:
                continue
            place = Place(position, new[-1].number)
            notification = fan_out.notification
            payload = runtime.keys.seal(notification.SerializeToString(), notification.kms_key_id)
            notification_id = await notifications.insert(
                tx, notification.message_id, payload, len(new)
            )
            for recipient in new:
                lane_id, target, due_at = routes[recipient.target_index]
                rows.append(
                    NewRow(lane_id, notification_id, position, target, 0, len(payload), due_at)
                )
        await deliveries.insert(tx, rows)
        await hand_overs.accept_up_to(tx, request.stream, place)
        runtime.wake_after_commit(tx, lanes.TABLE, now)


def _check(request: AcceptDeliveriesRequest) -> None:
    hand_overs.check_stream(request.stream)
    checks.batch_size(request.targets, "targets")
    for fan_out in request.fan_outs:
        if fan_out.notification.kind not in TYPES:
            raise InvalidField("must be a notification or a confirmation", "notification.kind")
        for recipient in fan_out.recipients:
            checks.in_range(recipient.target_index, 0, len(request.targets) - 1, "target_index")
