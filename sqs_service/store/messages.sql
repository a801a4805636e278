-- name: insert
INSERT INTO messages (backlog_id, group_id, visible_at, sent_at, receive_count, first_received_at,
    message_id, traceparent, traced_at, origin_id, payload, trail)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12);

-- name: available
SELECT id, group_id, visible_at, sent_at, receive_count, first_received_at, message_id, traceparent,
    traced_at, origin_id, length(payload), CASE WHEN length(payload) <= 2000 THEN payload END
FROM messages WHERE +visible_at > 0 AND backlog_id = $1 AND group_id = $2 AND visible_at <= $3
ORDER BY visible_at, id LIMIT $4;

-- name: head_of_group
-- A group's first messages in the order they were sent, whatever their state. With `group_id = $2`
-- the order would be by id alone, and PostgreSQL could walk the primary key.
SELECT id, group_id, visible_at, sent_at, receive_count, first_received_at, message_id, traceparent,
    traced_at, origin_id, length(payload), CASE WHEN length(payload) <= 2000 THEN payload END
FROM messages WHERE length(group_id) > 0 AND backlog_id = $1 AND group_id BETWEEN $2 AND $2
ORDER BY group_id, id LIMIT $3;

-- name: oldest
SELECT id, group_id, visible_at, sent_at, receive_count, first_received_at, message_id, traceparent,
    traced_at, origin_id, length(payload), CASE WHEN length(payload) <= 2000 THEN payload END
FROM messages WHERE +sent_at > 0 AND backlog_id = $1 AND sent_at <= $2 AND visible_at <= $3
ORDER BY sent_at, id LIMIT $4;

-- name: sent_after
SELECT id, group_id, visible_at, sent_at, receive_count, first_received_at, message_id, traceparent,
    traced_at, origin_id, length(payload), CASE WHEN length(payload) <= 2000 THEN payload END
FROM messages WHERE +sent_at > 0 AND backlog_id = $1 AND sent_at BETWEEN $2 AND $4
    AND (sent_at > $2 OR id > $3)
ORDER BY sent_at, id LIMIT $5;

-- name: by_ids
SELECT id, group_id, visible_at, sent_at, receive_count, first_received_at, message_id, traceparent,
    traced_at, origin_id, length(payload), CASE WHEN length(payload) <= 2000 THEN payload END
FROM messages WHERE backlog_id = $1 AND id = ANY($2) ORDER BY id;

-- name: payloads
SELECT id, payload FROM messages WHERE id = ANY($1);

-- name: trails
SELECT id, trail FROM messages WHERE id = ANY($1);

-- name: lease
-- A lease is only a time in the future. When it passes, the message is available again.
UPDATE messages SET visible_at = $3, receive_count = receive_count + 1,
    first_received_at = CASE receive_count WHEN 0 THEN $2 ELSE first_received_at END
WHERE id = ANY($1);

-- name: set_receive_count
UPDATE messages SET receive_count = $2 WHERE id = $1;

-- name: hide_until
UPDATE messages SET visible_at = $2 WHERE id = $1;

-- name: delete
DELETE FROM messages WHERE backlog_id = $1 AND id = ANY($2)
RETURNING group_id, message_id, traceparent, origin_id;

-- name: delete_if_same
-- After a restore from a backup, a row id may have come to stand for another message.
DELETE FROM messages WHERE backlog_id = $1 AND id = ANY($2) AND message_id = ANY($3)
RETURNING group_id, message_id, traceparent, origin_id;

-- name: first_visible_at
SELECT group_id, visible_at FROM messages WHERE +visible_at > 0 AND backlog_id = $1 AND group_id = $2
ORDER BY visible_at LIMIT 1;

-- name: head_visible_at
SELECT group_id, visible_at FROM messages
WHERE length(group_id) > 0 AND backlog_id = $1 AND group_id BETWEEN $2 AND $2
ORDER BY group_id, id LIMIT 1;
