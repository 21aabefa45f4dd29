COMMENT ON TABLE pgmemory.namespaces IS 'Settings and statistics. A namespace that has neither has no row here.';
COMMENT ON COLUMN pgmemory.namespaces.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.namespaces.language IS 'The text-search configuration that stems this namespace''s words.';
COMMENT ON COLUMN pgmemory.namespaces.message_count IS 'Messages when word_stats was last counted.';
COMMENT ON COLUMN pgmemory.namespaces.average_length IS 'Their mean number of distinct words.';
COMMENT ON COLUMN pgmemory.namespaces.counted_at IS 'When word_stats was last counted.';

COMMENT ON TABLE pgmemory.word_stats IS 'Word frequencies that speed up keyword search in large namespaces. A cache.';
COMMENT ON COLUMN pgmemory.word_stats.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.word_stats.word IS 'A lexeme.';
COMMENT ON COLUMN pgmemory.word_stats.message_count IS 'How many messages held it when counted.';

COMMENT ON TABLE pgmemory.threads IS 'An ordered list of messages. Writers take turns on its row, so seq order is commit order.';
COMMENT ON COLUMN pgmemory.threads.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.threads.id IS 'Chosen by the application; unique in its namespace.';
COMMENT ON COLUMN pgmemory.threads.kind IS 'conversation, or storage for the copies that a MemoryStorage keeps.';
COMMENT ON COLUMN pgmemory.threads.user_id IS 'The user who owns the thread.';
COMMENT ON COLUMN pgmemory.threads.agent_id IS 'The first agent that wrote to it.';
COMMENT ON COLUMN pgmemory.threads.title IS 'A title for people.';
COMMENT ON COLUMN pgmemory.threads.metadata IS 'The application''s own keys and values.';
COMMENT ON COLUMN pgmemory.threads.last_seq IS 'The last seq given.';
COMMENT ON COLUMN pgmemory.threads.created_at IS 'When it was first written to.';
COMMENT ON COLUMN pgmemory.threads.updated_at IS 'When a message was last added.';

COMMENT ON TABLE pgmemory.messages IS 'One turn of a thread. The view live_messages hides the expired ones.';
COMMENT ON COLUMN pgmemory.messages.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.messages.thread_id IS 'The thread that holds it.';
COMMENT ON COLUMN pgmemory.messages.seq IS 'Its place in the thread: may skip, is never reused.';
COMMENT ON COLUMN pgmemory.messages.id IS 'Unique in its thread. Adding the same message again changes nothing.';
COMMENT ON COLUMN pgmemory.messages.role IS 'user, assistant, system, developer, tool, or any other word.';
COMMENT ON COLUMN pgmemory.messages.content IS 'The text.';
COMMENT ON COLUMN pgmemory.messages.cause_by IS 'The action that produced it.';
COMMENT ON COLUMN pgmemory.messages.sent_from IS 'The name of its sender.';
COMMENT ON COLUMN pgmemory.messages.send_to IS 'The names of its addressees; empty for everyone.';
COMMENT ON COLUMN pgmemory.messages.user_id IS 'The user it belongs to: the thread''s, unless another was given.';
COMMENT ON COLUMN pgmemory.messages.agent_id IS 'The agent it belongs to: the thread''s, unless another was given.';
COMMENT ON COLUMN pgmemory.messages.instruct_content IS 'Structured output that goes with the text.';
COMMENT ON COLUMN pgmemory.messages.tool_calls IS 'An array of {id, name, arguments}; NULL for none.';
COMMENT ON COLUMN pgmemory.messages.tool_call_id IS 'In a tool''s result, the id of the call that it answers.';
COMMENT ON COLUMN pgmemory.messages.metadata IS 'The application''s own keys and values.';
COMMENT ON COLUMN pgmemory.messages.payload IS 'A framework''s own form of the message.';
COMMENT ON COLUMN pgmemory.messages.created_at IS 'When it was written or said. Within a thread, order by seq instead.';
COMMENT ON COLUMN pgmemory.messages.expires_at IS 'When it expires; NULL for never. The table holds expired rows until they are swept.';
COMMENT ON COLUMN pgmemory.messages.language IS 'The text-search configuration that makes the lexemes: the namespace''s.';
COMMENT ON COLUMN pgmemory.messages.lexemes IS 'The words of the content, for keyword search.';

COMMENT ON TABLE pgmemory.embeddings IS 'The vectors of messages. maintain() gives a large namespace an HNSW index of its own.';
COMMENT ON COLUMN pgmemory.embeddings.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.embeddings.thread_id IS 'The message''s thread.';
COMMENT ON COLUMN pgmemory.embeddings.seq IS 'The message''s place in its thread.';
COMMENT ON COLUMN pgmemory.embeddings.model IS 'The embedding model''s name. Vectors of two models are never compared.';
COMMENT ON COLUMN pgmemory.embeddings.dimensions IS 'The vector''s width; 0 when there is none.';
COMMENT ON COLUMN pgmemory.embeddings.chunk IS '0 for the whole text; from 1, a long text''s parts.';
COMMENT ON COLUMN pgmemory.embeddings.embedding IS 'Of unit length; NULL if the model has none for this text.';

COMMENT ON TABLE pgmemory.facts IS 'Long-term knowledge, with its history. The view current_facts shows what holds now.';
COMMENT ON COLUMN pgmemory.facts.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.facts.id IS 'Unique in its namespace.';
COMMENT ON COLUMN pgmemory.facts.user_id IS 'The user it is about. With agent_id, its owner.';
COMMENT ON COLUMN pgmemory.facts.agent_id IS 'The agent that knows it. With user_id, its owner.';
COMMENT ON COLUMN pgmemory.facts.key IS 'Its subject. A new fact with the same owner and key supersedes it.';
COMMENT ON COLUMN pgmemory.facts.content IS 'The text.';
COMMENT ON COLUMN pgmemory.facts.metadata IS 'The application''s own keys and values.';
COMMENT ON COLUMN pgmemory.facts.source_thread_id IS 'The thread of the message it came from, which may be gone.';
COMMENT ON COLUMN pgmemory.facts.source_message_id IS 'The id of the message it came from, which may be gone.';
COMMENT ON COLUMN pgmemory.facts.valid_from IS 'When it became true.';
COMMENT ON COLUMN pgmemory.facts.valid_to IS 'When it was superseded; NULL if it has not been.';
COMMENT ON COLUMN pgmemory.facts.created_at IS 'When it was stored.';
COMMENT ON COLUMN pgmemory.facts.expires_at IS 'When it expires; NULL for never. The table holds expired rows until they are swept.';
COMMENT ON COLUMN pgmemory.facts.language IS 'The text-search configuration that makes the lexemes: the namespace''s.';
COMMENT ON COLUMN pgmemory.facts.lexemes IS 'The words of the content, for keyword search.';

COMMENT ON TABLE pgmemory.fact_embeddings IS 'The vectors of facts.';
COMMENT ON COLUMN pgmemory.fact_embeddings.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.fact_embeddings.fact_id IS 'The fact.';
COMMENT ON COLUMN pgmemory.fact_embeddings.model IS 'The embedding model''s name. Vectors of two models are never compared.';
COMMENT ON COLUMN pgmemory.fact_embeddings.dimensions IS 'The vector''s width; 0 when there is none.';
COMMENT ON COLUMN pgmemory.fact_embeddings.chunk IS '0 for the whole text; from 1, a long text''s parts.';
COMMENT ON COLUMN pgmemory.fact_embeddings.embedding IS 'Of unit length; NULL if the model has none for this text.';

COMMENT ON TABLE pgmemory.contexts IS 'Named JSON documents, every version of each.';
COMMENT ON COLUMN pgmemory.contexts.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.contexts.user_id IS 'The user it belongs to; the empty string for a context that the namespace shares.';
COMMENT ON COLUMN pgmemory.contexts.name IS 'Chosen by the application.';
COMMENT ON COLUMN pgmemory.contexts.version IS 'From 1. Each save adds a row.';
COMMENT ON COLUMN pgmemory.contexts.value IS 'The document.';
COMMENT ON COLUMN pgmemory.contexts.created_at IS 'When this version was saved.';

COMMENT ON TABLE pgmemory.cursors IS 'How far each consumer has read in a thread.';
COMMENT ON COLUMN pgmemory.cursors.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.cursors.thread_id IS 'The thread being read.';
COMMENT ON COLUMN pgmemory.cursors.consumer IS 'The reader''s name, as in send_to.';
COMMENT ON COLUMN pgmemory.cursors.seq IS 'It is done up to this seq.';
COMMENT ON COLUMN pgmemory.cursors.lease_id IS 'Set while a worker holds a batch.';
COMMENT ON COLUMN pgmemory.cursors.lease_until IS 'When that hold lapses, unless it is renewed.';
COMMENT ON COLUMN pgmemory.cursors.updated_at IS 'When the cursor last moved.';

COMMENT ON TABLE pgmemory.schema_version IS 'Alembic''s record of the migrations that have run.';
COMMENT ON COLUMN pgmemory.schema_version.version_num IS 'The newest revision applied.';
