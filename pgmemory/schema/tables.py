"""The schema, as SQLAlchemy Core tables. It is public as `pgmemory.tables`."""

from typing import Any

from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Computed,
    Date,
    DateTime,
    Double,
    FetchedValue,
    ForeignKeyConstraint,
    Index,
    Integer,
    Interval,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    Uuid,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, BIT, JSON, JSONB, TSVECTOR

metadata = MetaData(schema="pgmemory")

# In an index's info: the numbers of its expressions that can hold a user's name or words, and so get no statistics.
PRIVATE = "private_columns"
_AUTHOR = (
    "CASE role WHEN 'user' THEN nullif(sent_from, user_id) WHEN 'tool' THEN NULL "
    "ELSE coalesce(sent_from, agent_id) END"
)


def _key(name: str, comment: str, *, nullable: bool = False) -> Column[str]:
    # Bytewise order is the fastest, and no upgrade of the system's locales can corrupt its indexes.
    return Column(name, Text(collation="C"), nullable=nullable, comment=comment)


def _namespace() -> Column[str]:
    return _key("namespace", "The tenant. It is part of every key: join on it too.")


def _time(name: str, comment: str) -> Column[Any]:
    now = text("statement_timestamp()")
    return Column(name, DateTime(timezone=True), nullable=False, server_default=now, comment=comment)


def _expiry() -> Column[Any]:
    comment = "When it expires; NULL for never. The table holds expired rows until they are swept."
    return Column("expires_at", DateTime(timezone=True), comment=comment)


def _metadata() -> Column[Any]:
    comment = "The application's own keys and values."
    return Column("metadata", JSONB, nullable=False, server_default=text("'{}'::jsonb"), comment=comment)


def _language(comment: str) -> Column[str]:
    return Column("language", Text, nullable=False, server_default=text("'english'::text"), comment=comment)


def _words(of: str) -> list[Column[Any]]:
    return [
        _language("The text-search configuration that makes the lexemes: the namespace's."),
        # A trigger fills it in.
        Column("lexemes", TSVECTOR, FetchedValue(), comment=f"The words of {of}, for keyword search."),
    ]


def _flag(name: str, comment: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=text("false"), comment=comment)


def _vector() -> list[Column[Any]]:
    return [
        _key("model", "The embedding model's name. Vectors of two models are never compared."),
        Column("dimensions", Integer, nullable=False, comment="The vector's width; 0 when there is none."),
        Column(
            "chunk", Integer, nullable=False, comment="0 for the whole text; from 1, a long text's parts."
        ),
        Column("embedding", HALFVEC(), comment="Of unit length; NULL if the model has none for this text."),
    ]


def _child_of(parent: str, name: str, **columns: str) -> ForeignKeyConstraint:
    targets = [f"pgmemory.{parent}.{column}" for column in ("namespace", *columns.values())]
    return ForeignKeyConstraint(["namespace", *columns], targets, name=name, ondelete="CASCADE")


def _partial(name: str, *columns: Any, where: str, **options: Any) -> Index:
    return Index(name, "namespace", *columns, postgresql_where=text(where), **options)


def _by_hashes(name: str, owner: str, other: str, condition: str) -> Index:
    """A filtered search reads it alone. No other index has its collation, which is how a statement chooses it."""
    return Index(
        name,
        text("namespace COLLATE ucs_basic"),
        *(owner, "role_hash", "action_hash", "agent_hash"),
        postgresql_include=[other, "seq", "signature", "thread_id"],
        postgresql_where=text(f"dimensions > 0 AND NOT starts_with(thread_id, 'memory-storage:'){condition}"),
    )


namespaces = Table(
    "namespaces",
    metadata,
    _namespace(),
    _language("The text-search configuration that stems this namespace's words."),
    Column("message_count", BigInteger, comment="Messages when word_stats was last counted."),
    Column("average_length", Double, comment="Their mean number of distinct words."),
    Column("counted_at", DateTime(timezone=True), comment="When word_stats was last counted."),
    _flag("stale_words", "An older version indexed its words; maintain() does so again."),
    _key(
        "model",
        "The embedding model that maintain() last brought it up to date with. "
        "If NULL, that of its oldest vector counts.",
        nullable=True,
    ),
    Column(
        "retention_days",
        Integer,
        comment="Upkeep deletes conversations' messages that are older; NULL keeps them.",
    ),
    _flag("keeps_facts", "The facts that came from those messages stay."),
    PrimaryKeyConstraint("namespace", name="namespaces_pkey"),
    CheckConstraint("retention_days BETWEEN 1 AND 36500", name="namespaces_retention"),
    comment="Settings and statistics. A namespace that has neither has no row here.",
)

word_stats = Table(
    "word_stats",
    metadata,
    _namespace(),
    _key("word", "A lexeme."),
    Column("message_count", BigInteger, nullable=False, comment="How many messages held it when counted."),
    PrimaryKeyConstraint("namespace", "word", name="word_stats_pkey"),
    comment="Word frequencies that speed up keyword search in large namespaces. A cache.",
)

threads = Table(
    "threads",
    metadata,
    _namespace(),
    _key("id", "Chosen by the application; unique in its namespace."),
    Column(
        "kind",
        Text,
        Computed(
            "CASE WHEN starts_with(id, 'memory-storage:') THEN 'storage' ELSE 'conversation' END",
            persisted=True,
        ),
        comment="conversation, or storage for the copies that a MemoryStorage keeps.",
    ),
    _key("user_id", "The user who owns the thread.", nullable=True),
    _key("agent_id", "The first agent that wrote to it.", nullable=True),
    Column("title", Text, comment="A title for people."),
    _metadata(),
    Column("last_seq", BigInteger, nullable=False, server_default=text("0"), comment="The last seq given."),
    _time("created_at", "When it was first written to."),
    # Not indexed, so that an append's update of this row touches no index.
    _time("updated_at", "When a message was last added."),
    _key("application_id", "The application that it belongs to. No other writes to it.", nullable=True),
    _key("embedded_with", "A model's name and width, for embedded_through.", nullable=True),
    Column(
        "embedded_through",
        BigInteger,
        nullable=False,
        server_default=text("0"),
        comment="No message up to this seq lacks a vector from that model.",
    ),
    Column(
        "caught_up_with",
        Text(collation="C"),
        server_default=text("''::text"),
        comment="That model if embedded_through is last_seq, else the empty string; NULL before the first message. "
        "A trigger sets it.",
    ),
    Column(
        "learn_from",
        BigInteger,
        server_default=text("1"),
        comment="The first seq that a learner has yet to see; NULL when it is caught up.",
    ),
    _key("space_id", "The space that it is in. It then has no user_id.", nullable=True),
    _key("author_id", "In a space, the user who began it.", nullable=True),
    _flag("is_visitor", "A visitor with no login began it, so only its id finds it."),
    Column(
        "rewound_through",
        BigInteger,
        nullable=False,
        server_default=text("0"),
        comment="Its last_seq when turns were last taken back from its end, as by truncate.",
    ),
    Column(
        "timezone",
        Text,
        comment="The IANA zone in which it was last written, whose days its learner is told; NULL if none was given.",
    ),
    PrimaryKeyConstraint("namespace", "id", name="threads_pkey"),
    CheckConstraint(
        "num_nonnulls(user_id, space_id, nullif(is_visitor, false)) <= 1", name="threads_one_owner"
    ),
    _partial("threads_by_space", "space_id", where="space_id IS NOT NULL"),
    _partial("threads_by_author", "author_id", where="author_id IS NOT NULL"),
    _partial("threads_to_learn", where="kind = 'conversation' AND learn_from IS NOT NULL"),
    _partial("threads_by_model", "caught_up_with", where="kind = 'conversation'"),
    _partial("threads_by_user", "user_id", where="user_id IS NOT NULL"),
    comment="An ordered list of messages. Writers take turns on its row, so seq order is commit order.",
)

# Where the planner expects one row from a thread, as it does in a young or a many-tenant table, it takes
# any index that starts with the namespace to be as good as the right one, and then reads the whole thread
# or namespace for each lookup. So no other index can serve a lookup by (namespace, thread_id, seq): they
# are partial, or in another collation. The collation also keeps the primary key from serving a lookup by id.
messages = Table(
    "messages",
    metadata,
    _namespace(),
    _key("thread_id", "The thread that holds it."),
    Column("seq", BigInteger, nullable=False, comment="Its place in the thread: may skip, is never reused."),
    _key("id", "Unique in its thread. Adding the same message again changes nothing."),
    _key("role", "user, assistant, system, developer, tool, or any other word."),
    Column("content", Text, nullable=False, comment="The text."),
    _key("cause_by", "The action that produced it.", nullable=True),
    _key("sent_from", "The name of its sender.", nullable=True),
    Column(
        "send_to",
        ARRAY(Text),
        nullable=False,
        server_default=text("'{}'::text[]"),
        comment="The names of its addressees; empty for everyone.",
    ),
    _key("user_id", "The user it belongs to: the thread's, unless another was given.", nullable=True),
    _key("agent_id", "The agent it belongs to: the thread's, unless another was given.", nullable=True),
    # json, not jsonb, where the order of keys must survive.
    Column("instruct_content", JSON, comment="Structured output that goes with the text."),
    Column("tool_calls", JSON, comment="An array of {id, name, arguments}; NULL for none."),
    Column("tool_call_id", Text, comment="In a tool's result, the id of the call that it answers."),
    _metadata(),
    Column("payload", JSON, comment="A framework's own form of the message."),
    _time("created_at", "When it was written or said. Within a thread, order by seq instead."),
    _expiry(),
    *_words("the content and the tool calls"),
    Column(
        "parts",
        JSON,
        comment="Its text, images, audio and files, in OpenAI's chat form; NULL for plain text.",
    ),
    _key("model", "The model that wrote it.", nullable=True),
    Column("usage", JSONB, comment="The tokens that it cost, as the provider gave them. See token_usage."),
    _flag("is_error", "It reports a failure, such as a tool's."),
    _key("space_id", "The space of its thread. user_id is then its author.", nullable=True),
    Column(
        "is_edited",
        Boolean,
        server_default=text("false"),
        comment="Its text is no longer what its client sent, and record() leaves it so. NULL if not known.",
    ),
    _flag("is_forgotten", "It tells of a fact that was forgotten, so it stays out of recall and summaries."),
    Column(
        "former_facts",
        JSONB,
        comment="Digests of its facts that were forgotten, or that an edit took back, "
        "with what must hold if it is learned again.",
    ),
    PrimaryKeyConstraint("namespace", "thread_id", "seq", name="messages_pkey"),
    _child_of("threads", "messages_thread_fkey", thread_id="id"),
    Index(
        "messages_by_id",
        "id",
        text('namespace COLLATE "POSIX"'),
        text('thread_id COLLATE "POSIX"'),
        unique=True,
    ),
    _partial(
        "messages_by_time",
        "created_at",
        "thread_id",
        "seq",
        where="NOT starts_with(thread_id, 'memory-storage:')",
    ),
    _partial("messages_by_user", "user_id", "created_at", where="user_id IS NOT NULL"),
    _partial("messages_by_space", "space_id", "created_at", where="space_id IS NOT NULL"),
    _partial("messages_general", where="user_id IS NULL AND space_id IS NULL"),
    _partial("messages_with_calls", "created_at", where="tool_calls IS NOT NULL"),
    _partial("messages_by_agent", "agent_id", where="agent_id IS NOT NULL"),
    _partial("messages_by_sender", "sent_from", where="sent_from IS NOT NULL"),
    _partial("messages_by_action", "cause_by", where="cause_by IS NOT NULL"),
    _partial("messages_by_expiry", "expires_at", where="expires_at IS NOT NULL"),
    # The columns day and agent of the views.
    _partial(
        "messages_by_day",
        text("((created_at AT TIME ZONE 'UTC')::date)"),
        where="NOT starts_with(thread_id, 'memory-storage:')",
    ),
    _partial(
        "messages_by_author", text(f"({_AUTHOR})"), where=f"({_AUTHOR}) IS NOT NULL", info={PRIVATE: [2]}
    ),
    # A call's result. The id is hashed, since it can be longer than an index allows.
    Index(
        "messages_by_call",
        text("hashtextextended(namespace || thread_id || tool_call_id, 0)"),
        "seq",
        postgresql_where=text("tool_call_id IS NOT NULL"),
    ),
    # The two common roles are most of any conversation, so an index would not help to find them.
    _partial("messages_by_role", "role", where="role NOT IN ('user', 'assistant')"),
    # Nested under the namespace, so that a lookup finds only that tenant's rows.
    Index(
        "messages_by_metadata",
        text("jsonb_set('{}', ARRAY[namespace], metadata) jsonb_path_ops"),
        postgresql_using="gin",
        postgresql_with={"gin_pending_list_limit": 128},
        postgresql_where=text("metadata <> '{}'"),
        info={PRIVATE: [1]},
    ),
    # Every keyword search reads the whole pending list, so it is kept short.
    Index(
        "messages_by_word",
        "lexemes",
        postgresql_using="gin",
        postgresql_with={"gin_pending_list_limit": 1024},
    ),
    comment="One turn of a thread. The view live_messages hides the expired ones.",
)

embeddings = Table(
    "embeddings",
    metadata,
    _namespace(),
    _key("thread_id", "The message's thread."),
    Column("seq", BigInteger, nullable=False, comment="The message's place in its thread."),
    *_vector(),
    Column(
        "signature",
        BIT(768),
        comment="A SimHash of the vector, by which a search skips far ones. "
        "NULL until maintain() fills it in, if SQL wrote the row.",
    ),
    Column(
        "user_hash",
        Integer,
        comment="A hash of the message's user_id. "
        "NULL until maintain() fills it in, if an older version wrote the row.",
    ),
    Column("space_hash", Integer, comment="Likewise, of its space_id."),
    Column("agent_hash", Integer, comment="Likewise, of its agent_id."),
    Column("role_hash", Integer, comment="Likewise, of its role."),
    Column("action_hash", Integer, comment="Likewise, of its cause_by."),
    Column(
        "metadata_hashes",
        ARRAY(Integer),
        comment="Likewise, of the plain values of its metadata. NULL if it has none.",
    ),
    PrimaryKeyConstraint(
        "namespace", "thread_id", "seq", "model", "dimensions", "chunk", name="embeddings_pkey"
    ),
    _child_of("messages", "embeddings_message_fkey", thread_id="thread_id", seq="seq"),
    # A search reads this alone, without the table. The collation keeps it from serving a lookup by key.
    Index(
        "embeddings_by_signature",
        text('namespace COLLATE "POSIX"'),
        text('thread_id COLLATE "POSIX"'),
        postgresql_include=["seq", "signature"],
        postgresql_where=text("dimensions > 0"),
    ),
    _by_hashes("embeddings_by_filter", "user_hash", "space_hash", ""),
    _by_hashes("embeddings_by_space", "space_hash", "user_hash", " AND space_hash <> 0"),
    Index(
        "embeddings_by_metadata",
        "metadata_hashes",
        postgresql_using="gin",
        postgresql_with={"gin_pending_list_limit": 128},
        postgresql_where=text(
            "metadata_hashes IS NOT NULL AND NOT starts_with(thread_id, 'memory-storage:')"
        ),
    ),
    Index(
        "embeddings_to_index",
        text('namespace COLLATE "POSIX"'),
        postgresql_where=text("dimensions > 0 AND (signature IS NULL OR user_hash IS NULL)"),
    ),
    comment="The vectors of messages.",
)

facts = Table(
    "facts",
    metadata,
    _namespace(),
    _key("id", "Unique in its namespace."),
    _key("user_id", "The user it is about. With agent_id, its owner.", nullable=True),
    _key("agent_id", "The agent that knows it. With user_id, its owner.", nullable=True),
    _key("key", "Its subject. A new fact with the same owner and key supersedes it.", nullable=True),
    Column("content", Text, nullable=False, comment="The text."),
    _metadata(),
    _key("source_thread_id", "The thread of the message it came from, which may be gone.", nullable=True),
    _key("source_message_id", "The id of the message it came from, which may be gone.", nullable=True),
    _key(
        "source_user_id",
        "The user whose message it came from.",
        nullable=True,
    ),
    _time("valid_from", "When it became true."),
    Column("valid_to", DateTime(timezone=True), comment="When it was superseded; NULL if it has not been."),
    _time("created_at", "When it was stored."),
    _expiry(),
    *_words("the content and the key"),
    _key(
        "application_id", "The application that knows it. It supersedes only that one's facts.", nullable=True
    ),
    _flag("pinned", "It is in every recall, whatever the query."),
    Column(
        "needs_vector",
        Boolean,
        nullable=False,
        server_default=text("true"),
        comment="Upkeep has yet to see that it has a vector.",
    ),
    _key(
        "chain_id",
        "Shared by the facts that `replaces` has joined, which are locked and computed together.",
        nullable=True,
    ),
    _key("space_id", "The space that it belongs to. It then has no user_id.", nullable=True),
    _key("visitor_thread_id", "The visitor's thread that it belongs to, and goes with.", nullable=True),
    _flag("by_operator", "An operator stated it, in the dashboard."),
    PrimaryKeyConstraint("namespace", "id", name="facts_pkey"),
    CheckConstraint("num_nonnulls(user_id, space_id, visitor_thread_id) <= 1", name="facts_one_owner"),
    _child_of("threads", "facts_visitor_fkey", visitor_thread_id="id"),
    _partial("facts_by_space", "space_id", "key", where="space_id IS NOT NULL"),
    _partial("facts_by_visitor", "visitor_thread_id", where="visitor_thread_id IS NOT NULL"),
    _partial(
        "facts_general", "key", where="user_id IS NULL AND space_id IS NULL AND visitor_thread_id IS NULL"
    ),
    _partial("facts_to_embed", "id", where="needs_vector"),
    _partial("facts_by_chain", "chain_id", where="chain_id IS NOT NULL"),
    _partial("facts_by_source", "source_thread_id", where="source_thread_id IS NOT NULL"),
    _partial("facts_by_user", "user_id", "key", where="user_id IS NOT NULL"),
    _partial("facts_by_agent", "agent_id", "key", where="agent_id IS NOT NULL"),
    _partial(
        "facts_one_current",
        "user_id",
        "space_id",
        "visitor_thread_id",
        "agent_id",
        "application_id",
        "key",
        where="key IS NOT NULL AND valid_to IS NULL",
        unique=True,
        postgresql_nulls_not_distinct=True,
    ),
    _partial("facts_by_expiry", "expires_at", where="expires_at IS NOT NULL"),
    comment="Long-term knowledge, with its history. The view current_facts shows what holds now.",
)

assertions = Table(
    "assertions",
    metadata,
    _namespace(),
    _key("fact_id", "The fact."),
    _key("id", "Unique in its namespace."),
    Column(
        "said_at",
        DateTime(timezone=True),
        nullable=False,
        comment="When it was said, or from when it was said to hold.",
    ),
    Column("lasts_until", DateTime(timezone=True), comment="The end of its ttl; NULL for none."),
    _key("source_thread_id", "The thread of the message it came from, which may be gone.", nullable=True),
    _key("source_message_id", "The id of the message it came from, which may be gone.", nullable=True),
    Column("source_seq", BigInteger, comment="That message's place, which orders those of one time."),
    _key("source_user_id", "The user whose message it came from.", nullable=True),
    Column(
        "source_expires_at", DateTime(timezone=True), comment="When that message expires; NULL for never."
    ),
    _time("created_at", "When it was stored."),
    _flag("ends", "It says that the fact holds no longer."),
    _key(
        "author_id", "In a space, the user who stored it, or else whose message it came from.", nullable=True
    ),
    Column(
        "metadata",
        JSONB,
        comment="What it added to the fact's metadata, and takes along when it goes. NULL if not known.",
    ),
    PrimaryKeyConstraint("namespace", "fact_id", "id", name="assertions_pkey"),
    _child_of("facts", "assertions_fact_fkey", fact_id="id"),
    Index("assertions_by_id", "namespace", "id"),
    _partial(
        "assertions_by_source", "source_thread_id", "source_message_id", where="source_thread_id IS NOT NULL"
    ),
    comment="Each time that a fact was said. Its times are computed from these. "
    "A fact that has none stands for its only one.",
)

fact_embeddings = Table(
    "fact_embeddings",
    metadata,
    _namespace(),
    _key("fact_id", "The fact."),
    *_vector(),
    PrimaryKeyConstraint("namespace", "fact_id", "model", "dimensions", "chunk", name="fact_embeddings_pkey"),
    _child_of("facts", "fact_embeddings_fact_fkey", fact_id="id"),
    comment="The vectors of facts.",
)

contexts = Table(
    "contexts",
    metadata,
    _namespace(),
    _key("user_id", "The user it belongs to; the empty string for a context that the namespace shares."),
    _key("name", "Chosen by the application."),
    Column("version", BigInteger, nullable=False, comment="From 1. Each save adds a row."),
    Column("value", JSON, nullable=False, comment="The document."),
    _time("created_at", "When this version was saved."),
    Column(
        "agent_id",
        Text(collation="C"),
        nullable=False,
        server_default=text("''::text"),
        comment="The agent it belongs to; the empty string for a context that all agents share.",
    ),
    Column(
        "space_id",
        Text(collation="C"),
        nullable=False,
        server_default=text("''::text"),
        comment="The space that it is in, where user_id is its author; the empty string for none.",
    ),
    PrimaryKeyConstraint(
        "namespace", "user_id", "agent_id", "name", "version", "space_id", name="contexts_pkey"
    ),
    _partial(
        "contexts_by_space", "space_id", "agent_id", "name", "version", where="space_id <> ''", unique=True
    ),
    comment="Named JSON documents, every version of each.",
)

cursors = Table(
    "cursors",
    metadata,
    _namespace(),
    _key("thread_id", "The thread being read."),
    _key("consumer", "The reader's name, as in send_to."),
    Column("seq", BigInteger, nullable=False, server_default=text("0"), comment="It is done up to this seq."),
    Column("lease_id", Uuid, comment="Set while a worker holds a batch."),
    Column("lease_until", DateTime(timezone=True), comment="When that hold lapses, unless it is renewed."),
    _time("updated_at", "When the cursor last moved."),
    PrimaryKeyConstraint("namespace", "thread_id", "consumer", name="cursors_pkey"),
    _child_of("threads", "cursors_thread_fkey", thread_id="id"),
    comment="How far each consumer has read in a thread.",
)

summaries = Table(
    "summaries",
    metadata,
    _namespace(),
    _key("thread_id", "The thread."),
    Column("content", Text, nullable=False, comment="The summary."),
    Column("from_seq", BigInteger, nullable=False, comment="The first message that it covers."),
    Column("through_seq", BigInteger, nullable=False, comment="The last message that it covers."),
    _time("updated_at", "When it was last rewritten."),
    Column(
        "earlier",
        JSONB,
        nullable=False,
        server_default=text("'[]'::jsonb"),
        comment="A few earlier versions, as [through_seq, content], to go on from if a later turn is taken back.",
    ),
    PrimaryKeyConstraint("namespace", "thread_id", name="summaries_pkey"),
    _child_of("threads", "summaries_thread_fkey", thread_id="id"),
    comment="The rolling summary of a thread, which a learner keeps.",
)

learning = Table(
    "learning",
    metadata,
    _namespace(),
    _key("thread_id", "The thread."),
    Column(
        "learned_through",
        BigInteger,
        nullable=False,
        server_default=text("0"),
        comment="Facts have been taken from the messages up to this seq.",
    ),
    Column(
        "edited",
        ARRAY(BigInteger),
        nullable=False,
        server_default=text("'{}'::bigint[]"),
        comment="The seqs among those whose new text is still to be learned.",
    ),
    _flag("is_rebuilding", "Its summary was dropped, and is being made again."),
    Column(
        "attempts",
        Integer,
        nullable=False,
        server_default=text("0"),
        comment="How often the next batch has failed.",
    ),
    Column("retry_at", DateTime(timezone=True), comment="When the loop tries it again."),
    _flag("is_parked", "It has failed too often. Only a message after retry_at makes the loop try again."),
    Column("error", Text, comment="Why it last failed."),
    Column(
        "swept_through",
        DateTime(timezone=True),
        comment="The retention policy last deleted the thread's messages before this time.",
    ),
    Column(
        "postponed",
        Integer,
        nullable=False,
        server_default=text("0"),
        comment="How often in a row the next batch has waited for the model. These are no attempts.",
    ),
    PrimaryKeyConstraint("namespace", "thread_id", name="learning_pkey"),
    _partial("learning_failed", where="error IS NOT NULL"),
    _child_of("threads", "learning_thread_fkey", thread_id="id"),
    comment="How far a thread has been learned, and why its next batch failed. See the view learning_backlog.",
)

learning_usage = Table(
    "learning_usage",
    metadata,
    _namespace(),
    Column("day", Date, nullable=False, comment="The date, in UTC."),
    _key("model", "The learner's model; the empty string if it names none."),
    Column("call_count", BigInteger, nullable=False, comment="The calls to the learner, failed ones too."),
    Column("input_tokens", BigInteger, nullable=False, comment="The tokens that the model read."),
    Column("output_tokens", BigInteger, nullable=False, comment="The tokens that it wrote."),
    _key("user_id", "The user whose turns were learned, until that user is erased.", nullable=True),
    _key("space_id", "The space whose turns were learned, until that is erased.", nullable=True),
    Index(
        "learning_usage_by_owner",
        "namespace",
        "user_id",
        "space_id",
        "day",
        "model",
        unique=True,
        postgresql_nulls_not_distinct=True,
    ),
    comment="What learners have spent: a row for each day, model, user and space.",
)

leases = Table(
    "leases",
    metadata,
    _namespace(),
    _key("job", "The job."),
    _key("user_id", "The user that it is for; the empty string for none."),
    Column("lease_id", Uuid, nullable=False, comment="Chosen by the worker."),
    Column(
        "lease_until",
        DateTime(timezone=True),
        nullable=False,
        comment="When it lapses, unless it is renewed.",
    ),
    PrimaryKeyConstraint("namespace", "job", "user_id", name="leases_pkey"),
    comment="Which worker is doing a job, such as learning about a user.",
)

deliveries = Table(
    "deliveries",
    metadata,
    _namespace(),
    _key("thread_id", "The message's thread."),
    Column("seq", BigInteger, nullable=False, comment="The message's place in its thread."),
    _key("consumer", "A name in its send_to."),
    _time("enqueued_at", "When it was sent. The oldest is claimed first."),
    Column(
        "attempts",
        Integer,
        nullable=False,
        server_default=text("0"),
        comment="How often it has been claimed.",
    ),
    _flag("is_last", "No attempt is left. Once lease_until has passed, it is a dead letter."),
    Column("lease_id", Uuid, comment="Set by a claim, and cleared when its worker reports a failure."),
    Column(
        "lease_until",
        DateTime(timezone=True),
        comment="When the last attempt ended, or will unless it is renewed.",
    ),
    Column("backoff", Interval, comment="How long after lease_until it can be claimed again."),
    Column("error", Text, comment="The last failure that a worker reported."),
    _key(
        "user_id",
        "The message's user, copied so that a user's claim reads nobody else's jobs.",
        nullable=True,
    ),
    _key("space_id", "Its space, likewise.", nullable=True),
    Column(
        "handed_back",
        Integer,
        nullable=False,
        server_default=text("0"),
        comment="How often a worker that was shut down has given it back, at no attempt.",
    ),
    PrimaryKeyConstraint("namespace", "thread_id", "seq", "consumer", name="deliveries_pkey"),
    _child_of("messages", "deliveries_message_fkey", thread_id="thread_id", seq="seq"),
    _partial("deliveries_in_order", "consumer", "enqueued_at", "thread_id", "seq", where="NOT is_last"),
    _partial(
        "deliveries_at_end",
        "enqueued_at",
        "thread_id",
        "seq",
        "consumer",
        "user_id",
        "space_id",
        where="is_last",
    ),
    _partial(
        "deliveries_by_user",
        text('consumer COLLATE "POSIX"'),
        text("COALESCE(user_id, ''::text)"),
        "enqueued_at",
        "thread_id",
        "seq",
        where="NOT is_last AND (user_id IS NOT NULL OR space_id IS NULL)",
        info={PRIVATE: [3]},
    ),
    _partial(
        "deliveries_by_space",
        text('consumer COLLATE "POSIX"'),
        "space_id",
        "enqueued_at",
        "thread_id",
        "seq",
        where="NOT is_last AND space_id IS NOT NULL",
    ),
    Index(
        "deliveries_by_claim",
        "lease_id",
        "namespace",
        unique=True,
        postgresql_where=text("lease_id IS NOT NULL"),
    ),
    comment="The queue: a row for each addressee of a message, until it is acknowledged.",
)

acknowledgements = Table(
    "acknowledgements",
    metadata,
    _namespace(),
    _key("thread_id", "The message's thread."),
    Column("seq", BigInteger, nullable=False, comment="The message's place in its thread."),
    _key("consumer", "A name in its send_to."),
    Column("lease_id", Uuid, comment="The claim that finished it, whose worker may repeat its ack."),
    PrimaryKeyConstraint("namespace", "thread_id", "seq", "consumer", name="acknowledgements_pkey"),
    _child_of("messages", "acknowledgements_message_fkey", thread_id="thread_id", seq="seq"),
    comment="What each consumer has claimed and finished, so that consume does not give it again.",
)

projects = Table(
    "projects",
    metadata,
    _namespace(),
    _key("application_id", "Its folder's name, with a suffix if another project had that first."),
    _key("first_commit", "The root of its git history, if it has one.", nullable=True),
    _key("path_digest", "The SHA-256 of the path where it was first seen, or of a shallow clone's origin."),
    PrimaryKeyConstraint("namespace", "application_id", name="projects_pkey"),
    comment="Which folder `--application .` means by each name.",
)

removed_messages = Table(
    "removed_messages",
    metadata,
    _namespace(),
    Column(
        "digest",
        LargeBinary,
        nullable=False,
        comment="Of its thread's id and its own. Nothing of its text goes into it.",
    ),
    PrimaryKeyConstraint("namespace", "digest", name="removed_messages_pkey"),
    comment="The messages that have been deleted, so that record() does not add them again.",
)

recalls = Table(
    "recalls",
    metadata,
    _namespace(),
    _key("thread_id", "The reply's thread."),
    Column("seq", BigInteger, nullable=False, comment="Its place there."),
    Column(
        "memories",
        JSONB,
        nullable=False,
        comment="In order: a fact's id, or a message's _source_digest and id.",
    ),
    PrimaryKeyConstraint("namespace", "thread_id", "seq", name="recalls_pkey"),
    _child_of("messages", "recalls_message_fkey", thread_id="thread_id", seq="seq"),
    comment="What each reply was reminded of. The view recalled_memories reads it.",
)

past_usage = Table(
    "past_usage",
    metadata,
    _namespace(),
    Column(
        "digest",
        LargeBinary,
        nullable=False,
        comment="Of the message's ids, time and usage, so that it counts once if it is stored again.",
    ),
    Column("day", Date, nullable=False, comment="The date, in UTC."),
    _key("user_id", "The message's user, until that user is erased.", nullable=True),
    _key("space_id", "Its space, until that is erased.", nullable=True),
    _key("agent", "Who wrote it.", nullable=True),
    _key("model", "The model that wrote it.", nullable=True),
    Column("input_tokens", BigInteger, nullable=False, comment="The tokens that the model read."),
    Column("output_tokens", BigInteger, nullable=False, comment="The tokens that it wrote."),
    Column("cached_tokens", BigInteger, nullable=False, comment="The input tokens that came from a cache."),
    PrimaryKeyConstraint("namespace", "digest", name="past_usage_pkey"),
    Index("past_usage_by_user", "namespace", "user_id", postgresql_where=text("user_id IS NOT NULL")),
    comment="What deleted messages had cost. The view token_usage counts it.",
)

__all__ = [
    "acknowledgements",
    "assertions",
    "contexts",
    "cursors",
    "deliveries",
    "embeddings",
    "fact_embeddings",
    "facts",
    "learning",
    "learning_usage",
    "leases",
    "messages",
    "metadata",
    "namespaces",
    "past_usage",
    "projects",
    "recalls",
    "removed_messages",
    "summaries",
    "threads",
    "word_stats",
]

api_keys = Table(
    "api_keys",
    metadata,
    _key("id", "How the key begins. It is no secret."),
    Column("digest", LargeBinary, nullable=False, comment="The SHA-256 of the key."),
    _key("namespace", "The tenant that it reaches."),
    _key("user_id", "The one user that it reaches; NULL for a backend's key.", nullable=True),
    _flag("read_only", "It cannot write."),
    Column("name", Text, comment="What it is for."),
    _time("created_at", "When it was made."),
    Column(
        "spaces",
        ARRAY(Text),
        nullable=False,
        server_default=text("'{}'::text[]"),
        comment="The spaces that a user's key reads.",
    ),
    _flag("shared", "With no user and no space, a backend's key reaches the general rows."),
    PrimaryKeyConstraint("id", name="api_keys_pkey"),
    Index("api_keys_by_digest", "digest", unique=True),
    comment="The keys of the HTTP service. No tenant's role may read or write it.",
)
