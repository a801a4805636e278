import time

from postroom.kit.telemetry.sampling import NewTraceLimit


def test_a_lab_is_traced_in_full_and_a_load_hardly_at_all(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    limit = NewTraceLimit()

    def traced(seconds, per_second, batch=1):
        count = 0
        for _ in range(seconds * per_second):
            now[0] += 1 / per_second
            count += limit.take(batch)
        return count

    assert traced(60, 8) == 480
    assert 100 <= traced(1, 1024) <= 103
    assert 9 <= traced(10, 1024) <= 10
    traced(10, 1)
    assert traced(10, 8) == 80
    traced(20, 1)
    assert 10 <= traced(1, 1024, batch=10) <= 13
    traced(20, 1)
    assert traced(60, 1, batch=9) == 60
