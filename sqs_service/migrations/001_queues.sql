-- Times are seconds since 1970 on the service's clock.
--
-- PostgreSQL chooses among indexes by its statistics, which on a queue are always stale, and the
-- wrong choice scans a backlog. So an index here has a condition such as `+sent_at > 0`. It is true
-- of every row, but the plus hides that from the planner, and only a statement that repeats the
-- condition can use the index.

CREATE TABLE queues (
    arn             TEXT COLLATE "C" PRIMARY KEY,
    backlog_id      BIGINT NOT NULL,
    settings        BYTEA NOT NULL,  -- a QueueSettings message
    dead_letter_arn TEXT NOT NULL,   -- copied out of the settings, to find a queue's sources
    tags            TEXT NOT NULL,
    created_at      DOUBLE PRECISION NOT NULL,
    updated_at      DOUBLE PRECISION NOT NULL
);
CREATE INDEX queues_by_dead_letter_queue ON queues (dead_letter_arn, arn);

-- A backlog owns a queue's messages. Purging a queue gives it a new backlog, which takes the same
-- short time at any depth, and the sweeper clears the discarded one little by little.
CREATE TABLE backlogs (
    id            BIGSERIAL PRIMARY KEY,
    queue_arn     TEXT NOT NULL,
    size          BIGINT NOT NULL DEFAULT 0,
    has_tenants   BIGINT NOT NULL DEFAULT 0,  -- 1 once a standard queue has had a message group
    last_position BIGINT NOT NULL DEFAULT 0,  -- behind FIFO sequence numbers
    discarded_at  DOUBLE PRECISION,
    due_at        DOUBLE PRECISION NOT NULL   -- nothing in it expires before this
);
CREATE INDEX backlogs_by_due_time ON backlogs (due_at);
CREATE INDEX backlogs_discarded ON backlogs (queue_arn) WHERE discarded_at IS NOT NULL;

-- One column, visible_at, covers the delay, the lease and the redelivery. A message is available
-- once that time has passed, so nothing has to happen when a timeout lapses.
CREATE TABLE messages (
    id                BIGSERIAL PRIMARY KEY,
    backlog_id        BIGINT NOT NULL,
    group_id          TEXT COLLATE "C" NOT NULL,  -- empty if it has none
    visible_at        DOUBLE PRECISION NOT NULL,
    sent_at           DOUBLE PRECISION NOT NULL,
    receive_count     BIGINT NOT NULL,
    first_received_at DOUBLE PRECISION NOT NULL,  -- equal to sent_at until it is received
    message_id        TEXT NOT NULL,
    origin_id         TEXT,  -- see locator.py
    -- Set only if its trace is sampled: the span of the send, and the real time of that.
    traceparent       TEXT,
    traced_at         DOUBLE PRECISION,
    payload           BYTEA NOT NULL  -- a sealed Message
);
CREATE INDEX messages_by_visibility ON messages (backlog_id, group_id, visible_at, id)
    WHERE +visible_at > 0;
CREATE INDEX messages_by_age ON messages (backlog_id, sent_at, id) WHERE +sent_at > 0;
-- Most messages are in none of these three, and pay nothing for them.
CREATE INDEX messages_in_group_order ON messages (backlog_id, group_id, id)
    WHERE length(group_id) > 0;
CREATE INDEX messages_received ON messages (backlog_id, visible_at, group_id)
    WHERE receive_count > 0;
CREATE INDEX messages_delayed ON messages (backlog_id, visible_at)
    WHERE receive_count = 0 AND visible_at > sent_at;
-- An id ends in its time, so new entries go side by side. A message sent straight here has none.
CREATE INDEX messages_by_origin ON messages (substr(origin_id, 25)) WHERE origin_id IS NOT NULL;

-- A row for each group that has messages. A receive chooses among these rows, so a blocked group
-- costs it nothing however many messages wait in it.
CREATE TABLE message_groups (
    backlog_id BIGINT NOT NULL,
    group_id   TEXT NOT NULL,
    turn_at    DOUBLE PRECISION NOT NULL,  -- when it can next yield a message
    PRIMARY KEY (group_id, backlog_id)
);
CREATE INDEX message_groups_by_turn ON message_groups (backlog_id, turn_at) WHERE +turn_at > 0;

-- What recent receives returned, so that a retry with the same attempt id gets the same.
CREATE TABLE receive_attempts (
    backlog_id  BIGINT NOT NULL,
    attempt_id  TEXT NOT NULL,
    received_at DOUBLE PRECISION NOT NULL,
    leases      BYTEA NOT NULL,
    PRIMARY KEY (attempt_id, backlog_id)
);
CREATE INDEX receive_attempts_by_age ON receive_attempts (backlog_id, received_at)
    WHERE +received_at > 0;

CREATE TABLE moves (
    id         BIGSERIAL PRIMARY KEY,
    source_arn TEXT COLLATE "C" NOT NULL,
    record     BYTEA NOT NULL,   -- a Move message
    due_at     DOUBLE PRECISION  -- NULL once it has ended
);
CREATE INDEX moves_by_source ON moves (source_arn, id);
CREATE INDEX moves_by_due_time ON moves (due_at) WHERE due_at IS NOT NULL;
