"""The time that messaging rules read, which labs and tests can move forward.

Times and durations are floats of seconds throughout. Deadlines, long polls and spans use real
time, and never read this clock.
"""

import time

from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR


class Clock:
    def __init__(self, offset: float = 0.0) -> None:
        self.offset = offset
        # How far the database's clock is ahead of this machine's. Replicas all go by that one.
        self.skew = 0.0

    def now(self) -> float:
        return time.time() + self.skew + self.offset


def to_seconds(value: Duration | Timestamp) -> float:
    return value.seconds + value.nanos / 1e9


def to_duration(seconds: float) -> Duration:
    return Duration(seconds=int(seconds), nanos=int((seconds - int(seconds)) * 1e9))


def to_timestamp(seconds: float) -> Timestamp:
    return Timestamp(seconds=int(seconds // 1), nanos=int(seconds % 1 * 1e9))


def iso_time(timestamp: Timestamp) -> str:
    """As SNS writes times: 2027-01-02T03:04:05.678Z."""
    return timestamp.ToDatetime().isoformat(timespec="milliseconds") + "Z"
