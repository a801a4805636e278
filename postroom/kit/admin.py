"""AdminService, which each service with a database serves beside its own contract."""

from collections.abc import Sequence

from postroom.api.admin.v1 import service_pb2 as api
from postroom.kit import history, service_state
from postroom.kit.clock import DAY, to_duration, to_seconds
from postroom.kit.database.schema import table_names
from postroom.kit.errors import AccessDenied, InvalidField
from postroom.kit.rpc import Call
from postroom.kit.runtime import Runtime, packages_of
from postroom.kit.scheduler import Background

_MAX_OFFSET = 36_500 * DAY


class AdminServicer:
    contract = api.DESCRIPTOR.services_by_name["AdminService"]

    def __init__(self, runtime: Runtime, schedulers: Sequence[Background]) -> None:
        self._runtime = runtime
        self._schedulers = schedulers

    async def get_clock(self, request: api.GetClockRequest, call: Call) -> api.GetClockResponse:
        return api.GetClockResponse(offset=to_duration(self._runtime.clock.offset))

    async def set_clock(self, request: api.SetClockRequest, call: Call) -> api.SetClockResponse:
        # Whole milliseconds pass through a float and a Duration unchanged.
        offset, present = round(to_seconds(request.offset), 3), self._runtime.clock.offset
        if not present <= offset <= _MAX_OFFSET:
            raise InvalidField(
                f"must be from {present:.15g} to {_MAX_OFFSET} seconds, not {offset:.15g}", "offset"
            )
        async with self._runtime.db.transaction() as tx:
            await service_state.write(tx, "clock_offset", str(offset).encode())
            tx.after_commit(lambda: self._jump_to(offset))
        return api.SetClockResponse()

    async def settle(self, request: api.SettleRequest, call: Call) -> api.SettleResponse:
        for scheduler in self._schedulers:
            await scheduler.settle()
        return api.SettleResponse()

    async def get_history(
        self, request: api.GetHistoryRequest, call: Call
    ) -> api.GetHistoryResponse:
        async with self._runtime.db.transaction() as tx:
            events = await history.events_of(tx, request.message_id)
        return api.GetHistoryResponse(events=events)

    async def reset(self, request: api.ResetRequest, call: Call) -> api.ResetResponse:
        if not self._runtime.options.allow_reset:
            raise AccessDenied("this server was not started with --allow-reset")
        tables = [
            name for package in packages_of(self._runtime.service) for name in table_names(package)
        ]
        tables.remove("service_state")
        async with self._runtime.db.transaction() as tx:
            for table in tables:
                await tx.execute(f"DELETE FROM {table}")
            await service_state.write(tx, "clock_offset", b"0")
            tx.after_commit(lambda: self._jump_to(0))
        return api.ResetResponse()

    def _jump_to(self, offset: float) -> None:
        self._runtime.clock.offset = offset
        self._runtime.wakeups.wake_everyone()
