CREATE VIEW pgmemory.recalled_memories WITH (security_invoker = true) AS
SELECT r.namespace, r.thread_id, r.seq, reply.user_id, reply.created_at, given.rank,
       CASE WHEN jsonb_typeof(given.memory) = 'string' THEN given.memory #>> '{}' END COLLATE "C" AS fact_id,
       source.thread_id AS source_thread_id, source.seq AS source_seq, reply.space_id
FROM pgmemory.recalls AS r
JOIN pgmemory.live_messages AS reply
    ON reply.namespace = r.namespace AND reply.thread_id = r.thread_id AND reply.seq = r.seq
CROSS JOIN LATERAL jsonb_array_elements(r.memories) WITH ORDINALITY AS given (memory, rank)
LEFT JOIN pgmemory.messages AS source
    ON source.namespace = r.namespace AND source.id = given.memory ->> 1
   AND pgmemory._source_digest(source.thread_id, source.created_at) = given.memory ->> 0
   AND (source.expires_at IS NULL OR source.expires_at > statement_timestamp());

COMMENT ON VIEW pgmemory.recalled_memories IS 'A row for each fact and message that a reply was reminded of.';
COMMENT ON COLUMN pgmemory.recalled_memories.namespace IS 'The tenant. Filter on it, and join on it too.';
COMMENT ON COLUMN pgmemory.recalled_memories.thread_id IS 'The reply''s thread.';
COMMENT ON COLUMN pgmemory.recalled_memories.seq IS 'Its place there.';
COMMENT ON COLUMN pgmemory.recalled_memories.user_id IS 'The user that it belongs to.';
COMMENT ON COLUMN pgmemory.recalled_memories.created_at IS 'When it was written.';
COMMENT ON COLUMN pgmemory.recalled_memories.rank IS 'From 1: the facts, then the messages, each best first.';
COMMENT ON COLUMN pgmemory.recalled_memories.fact_id IS 'The fact, which may be gone; NULL for a message.';
COMMENT ON COLUMN pgmemory.recalled_memories.source_thread_id IS 'The message''s thread; NULL for a fact, and once the message is gone.';
COMMENT ON COLUMN pgmemory.recalled_memories.source_seq IS 'Its place there.';
COMMENT ON COLUMN pgmemory.recalled_memories.space_id IS 'The space that the reply is in.';
