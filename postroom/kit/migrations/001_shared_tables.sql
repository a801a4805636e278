-- Tables that every service's database has. Times are seconds since 1970.

-- Facts about the service itself, such as its clock offset.
CREATE TABLE service_state (
    name  TEXT PRIMARY KEY,
    value BYTEA NOT NULL
);

-- See history.py.
CREATE TABLE history (
    id            BIGSERIAL PRIMARY KEY,
    message_id    TEXT NOT NULL,
    kind          BIGINT NOT NULL,
    resource_arn  TEXT NOT NULL,
    detail        TEXT NOT NULL,
    origin_id     TEXT,
    receive_count BIGINT NOT NULL,
    happened_at   DOUBLE PRECISION NOT NULL
);
CREATE INDEX history_by_message ON history (message_id, id);
CREATE INDEX history_by_origin ON history (origin_id) WHERE origin_id IS NOT NULL;

-- See deduplication.py.
CREATE TABLE deduplication (
    owner_id   BIGINT NOT NULL,
    digest     BYTEA NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL,
    message_id TEXT NOT NULL,
    position   BIGINT NOT NULL,
    PRIMARY KEY (owner_id, digest)
);
CREATE INDEX deduplication_by_expiry ON deduplication (owner_id, expires_at);

-- See hand_overs.py.
CREATE TABLE hand_overs (
    stream    TEXT PRIMARY KEY,
    position  BIGINT NOT NULL,
    part      BIGINT NOT NULL,
    -- Whole days of real time, so that most updates leave the index alone.
    used_day  BIGINT NOT NULL
);
CREATE INDEX hand_overs_by_age ON hand_overs (used_day);

-- Which replica is working on which row of a schedule. See database/postgres_peers.py.
CREATE TABLE leases (
    schedule TEXT NOT NULL,
    row_id   BIGINT NOT NULL,
    holder   BIGINT NOT NULL,
    PRIMARY KEY (schedule, row_id)
);
