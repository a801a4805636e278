-- Times are seconds since 1970 on the service's clock.

-- A notification is stored once for all the deliveries that one hand-over brought.
CREATE TABLE notifications (
    id         BIGSERIAL PRIMARY KEY,
    message_id TEXT NOT NULL,
    pending    BIGINT NOT NULL,  -- how many deliveries still need it
    payload    BYTEA NOT NULL    -- a sealed Notification
);
CREATE INDEX notifications_by_message ON notifications (message_id);

-- A lane holds one subscription's deliveries. Lanes are worked on side by side, so a slow
-- subscriber delays nobody else. A lane exists only while it has something to do.
CREATE TABLE lanes (
    id         BIGSERIAL PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    held_until DOUBLE PRECISION NOT NULL DEFAULT 0,  -- nothing leaves before this, old or new
    due_at     DOUBLE PRECISION NOT NULL
);
CREATE INDEX lanes_by_due_time ON lanes (due_at);

CREATE TABLE deliveries (
    id              BIGSERIAL PRIMARY KEY,
    lane_id         BIGINT NOT NULL,
    notification_id BIGINT NOT NULL,
    position        BIGINT NOT NULL,  -- rises along the lane, for the hand-over to a queue
    target          BYTEA NOT NULL,   -- a Target message
    is_dead_letter  BIGINT NOT NULL,  -- 1 once it is bound for the target's dead-letter queue
    size            BIGINT NOT NULL,
    attempts        BIGINT NOT NULL DEFAULT 0,
    -- In an ordered lane this is always 0, and the lane as a whole is held back instead.
    due_at          DOUBLE PRECISION NOT NULL
);
CREATE INDEX deliveries_in_turn ON deliveries (lane_id, due_at, id);
CREATE INDEX deliveries_by_notification ON deliveries (notification_id);

-- See status.py.
CREATE TABLE attempts (
    id         BIGSERIAL PRIMARY KEY,
    message_id TEXT NOT NULL,
    record     BYTEA NOT NULL  -- a sealed DeliveryAttempt
);
CREATE INDEX attempts_by_message ON attempts (message_id, id);

-- A delivery stream that has records waiting. See streams/buffers.py.
CREATE TABLE stream_buffers (
    id     BIGSERIAL PRIMARY KEY,
    arn    TEXT NOT NULL UNIQUE,
    size   BIGINT NOT NULL,  -- of all its records
    due_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX stream_buffers_by_due_time ON stream_buffers (due_at);

CREATE TABLE stream_records (
    id         BIGSERIAL PRIMARY KEY,
    buffer_id  BIGINT NOT NULL,
    arrived_at DOUBLE PRECISION NOT NULL,
    size       BIGINT NOT NULL,
    line       BYTEA NOT NULL  -- sealed
);
CREATE INDEX stream_records_in_turn ON stream_records (buffer_id, id);
