CREATE OR REPLACE VIEW pgmemory.handoffs WITH (security_invoker = true) AS
SELECT m.namespace, m.sender, m.recipient,
       count(*) AS message_count,
       count(DISTINCT m.thread_id) AS thread_count,
       min(m.created_at) AS first_message_at,
       max(m.created_at) AS last_message_at
-- A branch for each column that can name the sender, since each has an index.
FROM (
    SELECT namespace, thread_id, sent_from AS sender, name COLLATE "C" AS recipient, created_at
    FROM pgmemory.live_messages, unnest(send_to) AS name WHERE send_to <> '{}' AND sent_from IS NOT NULL
    UNION ALL
    SELECT namespace, thread_id, user_id AS sender, name COLLATE "C" AS recipient, created_at
    FROM pgmemory.live_messages, unnest(send_to) AS name WHERE send_to <> '{}' AND sent_from IS NULL AND role = 'user'
    UNION ALL
    SELECT namespace, thread_id, agent_id AS sender, name COLLATE "C" AS recipient, created_at
    FROM pgmemory.live_messages, unnest(send_to) AS name WHERE send_to <> '{}' AND sent_from IS NULL AND role <> 'user'
) AS m
GROUP BY m.namespace, m.sender, m.recipient;
