-- Times are seconds since 1970 on the service's clock.

-- Each topic has an outbox with the same id. Messages wait there until the delivery service has
-- them, and each gets the next position. Positions also order changes to subscriptions against
-- publishes, which is how a message finds the subscriptions that it was published to.
CREATE TABLE outboxes (
    id              BIGSERIAL PRIMARY KEY,
    stream          TEXT NOT NULL,              -- its name in hand-overs
    last_position   BIGINT NOT NULL DEFAULT 0,
    -- How far the first entry has got through the versions, when it needs several hand-overs.
    relayed_version BIGINT NOT NULL DEFAULT 0,
    due_at          DOUBLE PRECISION            -- NULL while there is nothing to relay
);
CREATE INDEX outboxes_by_due_time ON outboxes (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE outbox_entries (
    outbox_id  BIGINT NOT NULL,
    position   BIGINT NOT NULL,
    message_id TEXT NOT NULL,
    target     BYTEA,           -- a Target, if it is for one subscriber and not for all
    payload    BYTEA NOT NULL,  -- a sealed Notification
    PRIMARY KEY (outbox_id, position)
);

CREATE TABLE topics (
    id                 BIGINT PRIMARY KEY,
    arn                TEXT COLLATE "C" UNIQUE,  -- NULL once deleted, which frees the name
    settings           BYTEA NOT NULL,           -- a TopicSettings message
    tags               TEXT NOT NULL,
    archive_started_at DOUBLE PRECISION,
    due_at             DOUBLE PRECISION          -- when housekeeping next has work
);
CREATE INDEX topics_by_due_time ON topics (due_at) WHERE due_at IS NOT NULL;

-- Subscriptions as they are now. `record` is a Subscription message, and the other columns copy
-- the parts of it that are searched.
CREATE TABLE subscriptions (
    id         BIGSERIAL PRIMARY KEY,
    arn        TEXT NOT NULL UNIQUE,
    topic_id   BIGINT NOT NULL,
    protocol   BIGINT NOT NULL,
    endpoint   TEXT NOT NULL,
    owner      TEXT NOT NULL,     -- "<region>:<account>"
    has_filter BIGINT NOT NULL,
    state      TEXT NOT NULL,     -- pending, confirmed or ended
    expires_at DOUBLE PRECISION,  -- set unless it is confirmed
    record     BYTEA NOT NULL,
    UNIQUE (topic_id, protocol, endpoint)
);
CREATE INDEX subscriptions_by_topic ON subscriptions (topic_id, id, state);
CREATE INDEX subscriptions_by_owner ON subscriptions (owner, id);
CREATE INDEX subscriptions_by_expiry ON subscriptions (topic_id, expires_at)
    WHERE expires_at IS NOT NULL;

-- Subscriptions as they were. A version gets the messages whose position is above its
-- after_position and not above its until_position, and is kept until the relay has passed them.
-- They are numbered within their topic: given an index on ids alone, PostgreSQL may walk a wide
-- topic's versions to find a small one's.
CREATE TABLE subscription_versions (
    topic_id        BIGINT NOT NULL,
    number          BIGINT NOT NULL,
    subscription_id BIGINT NOT NULL,
    after_position  BIGINT NOT NULL,
    until_position  BIGINT,          -- NULL while it is the current one
    target          BYTEA NOT NULL,  -- a Target message
    filter_policy   TEXT NOT NULL,
    filters_body    BIGINT NOT NULL,
    PRIMARY KEY (topic_id, number)
);
CREATE INDEX versions_current ON subscription_versions (subscription_id)
    WHERE until_position IS NULL;
CREATE INDEX versions_closed ON subscription_versions (topic_id, until_position)
    WHERE until_position IS NOT NULL;

CREATE TABLE archive (
    topic_id     BIGINT NOT NULL,
    position     BIGINT NOT NULL,
    published_at DOUBLE PRECISION NOT NULL,
    payload      BYTEA NOT NULL,  -- a sealed Notification
    PRIMARY KEY (topic_id, position)
);

CREATE TABLE replays (
    id       BIGINT PRIMARY KEY,  -- the subscription's
    topic_id BIGINT NOT NULL,
    position BIGINT NOT NULL,     -- of the last message replayed
    due_at   DOUBLE PRECISION NOT NULL
);
CREATE INDEX replays_by_due_time ON replays (due_at);
CREATE INDEX replays_by_topic ON replays (topic_id, due_at);
