-- An owner is "<region>:<account>". On PostgreSQL an inbox's row is the lock for its items, which
-- makes their ids commit in the order they rise, so that a follower's cursor passes over none.
CREATE TABLE inboxes (
    owner           TEXT PRIMARY KEY,
    last_id         BIGINT NOT NULL DEFAULT 0,
    last_dropped_id BIGINT NOT NULL DEFAULT 0,  -- of the newest item that was dropped to make room
    items           BIGINT NOT NULL DEFAULT 0,
    bytes           BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE inbox_items (
    owner            TEXT NOT NULL,
    id               BIGINT NOT NULL,
    delivery_id      TEXT NOT NULL UNIQUE,
    kind             BIGINT NOT NULL,
    recipient_digest BYTEA NOT NULL,  -- keyed, so it can be searched for but not read
    size             BIGINT NOT NULL,
    payload          BYTEA NOT NULL,  -- a sealed InboxItem
    PRIMARY KEY (owner, id)
);
CREATE INDEX inbox_items_by_recipient ON inbox_items (owner, recipient_digest, id);
