"""The devices table."""

from typing import NamedTuple

from postroom.api.sns.v1.push_pb2 import DeviceSettings
from postroom.kit.database import Transaction


class Device(NamedTuple):
    arn: str
    application_arn: str
    is_uninstalled: bool
    settings: DeviceSettings


async def _where(tx: Transaction, condition: str, *args: object) -> list[Device]:
    rows = await tx.fetch(
        f"SELECT arn, application_arn, is_uninstalled, settings FROM devices WHERE {condition}",
        *args,
    )
    return [Device(row[0], row[1], bool(row[2]), DeviceSettings.FromString(row[3])) for row in rows]


async def by_arn(tx: Transaction, arns: list[str]) -> dict[str, Device]:
    return {device.arn: device for device in await _where(tx, "arn = ANY($1)", arns)}


async def find(tx: Transaction, arn: str) -> Device | None:
    return (await by_arn(tx, [arn])).get(arn)


async def find_by_token(tx: Transaction, application_arn: str, token: str) -> Device | None:
    found = await _where(tx, "application_arn = $1 AND token = $2", application_arn, token)
    return found[0] if found else None


async def of_application(
    tx: Transaction, application_arn: str, after: str, limit: int
) -> list[Device]:
    condition = "application_arn = $1 AND arn > $2 ORDER BY arn LIMIT $3"
    return await _where(tx, condition, application_arn, after, limit)


async def save(tx: Transaction, device: Device) -> None:
    await tx.execute(
        "INSERT INTO devices VALUES ($1, $2, $3, $4, $5)"
        " ON CONFLICT (arn) DO UPDATE SET token = $3, is_uninstalled = $4, settings = $5",
        device.arn,
        device.application_arn,
        device.settings.token,
        int(device.is_uninstalled),
        device.settings.SerializeToString(),
    )


async def delete(tx: Transaction, arn: str) -> None:
    await tx.execute("DELETE FROM devices WHERE arn = $1", arn)


async def delete_all_of(tx: Transaction, application_arn: str) -> None:
    await tx.execute("DELETE FROM devices WHERE application_arn = $1", application_arn)
