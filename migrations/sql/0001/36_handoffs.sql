CREATE VIEW pgmemory.handoffs WITH (security_invoker = true) AS
SELECT m.namespace, author.sender, addressee.recipient,
       count(*) AS message_count,
       count(DISTINCT m.thread_id) AS thread_count,
       min(m.created_at) AS first_message_at,
       max(m.created_at) AS last_message_at
FROM pgmemory.live_messages AS m,
     LATERAL (SELECT coalesce(m.sent_from, CASE WHEN m.role = 'user' THEN m.user_id ELSE m.agent_id END)) AS author (sender),
     LATERAL (SELECT name COLLATE "C" FROM unnest(m.send_to) AS name) AS addressee (recipient)
WHERE m.send_to <> '{}'
GROUP BY m.namespace, author.sender, addressee.recipient;

COMMENT ON VIEW pgmemory.handoffs IS
'Who wrote to whom: a row a pair. A message counts once for each addressee, and not at all if it is for everyone.';
COMMENT ON COLUMN pgmemory.handoffs.namespace IS 'The tenant. Filter on it, and join on it too.';
COMMENT ON COLUMN pgmemory.handoffs.sender IS 'sent_from; or else user_id if the role is user, and agent_id if not. NULL if that is missing too.';
COMMENT ON COLUMN pgmemory.handoffs.recipient IS 'A name in send_to.';
COMMENT ON COLUMN pgmemory.handoffs.message_count IS 'The live messages from that sender to that recipient.';
COMMENT ON COLUMN pgmemory.handoffs.thread_count IS 'The threads that they are in.';
COMMENT ON COLUMN pgmemory.handoffs.first_message_at IS 'The earliest created_at among them.';
COMMENT ON COLUMN pgmemory.handoffs.last_message_at IS 'The latest created_at among them.';
