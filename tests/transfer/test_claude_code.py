import pytest

from pgmemory import InvalidInput
from tests.transfer.support import jsonl, said, sample, transcripts, zipped


def line(uuid, parent, role, content, **beside):
    message = {"role": role, "content": content}
    return {"type": role, "sessionId": "s", "uuid": uuid, "parentUuid": parent, "message": message, **beside}


OPENING = [line("1", None, "user", "a"), line("2", "1", "assistant", "b")]


def test_a_reply_is_joined_parallel_results_are_kept_and_a_rewind_is_followed(load, store):
    done = load(sample("claude-code.jsonl"))
    [thread] = store.threads()
    assert said(thread) == [
        ("user", "How many café recipes?"),
        ("assistant", "Counting."),
        ("tool", "leek.md"),
        ("tool", "plum.md"),
        ("assistant", "Two."),
        ("user", "Print them"),
    ]
    _, reply, *results, _, _ = thread.messages()
    assert [call.id for call in reply.tool_calls] == [m.tool_call_id for m in results] == ["k1", "k2"]
    assert (thread.id, thread.info().title, reply.model) == (
        "code-1",
        "Count the recipes",
        "small",
    )
    assert done["skipped"] == {
        "log lines that are no message": 4,
        "hidden messages": 1,
        "messages of subagents": 1,
        "messages on abandoned branches": 2,
        "pieces of reasoning": 1,
    }


COMMAND = (
    "<command-message>fix</command-message>\n<command-name>/fix</command-name><command-args>it</command-args>"
)
CONTINUATIONS = {
    "a compaction": (
        [
            {"type": "system", "subtype": "compact_boundary", "uuid": "3", "logicalParentUuid": "2"},
            line("4", "3", "user", "So far", isCompactSummary=True),
            line("5", "4", "user", "c"),
        ],
        ["a", "b", "c"],
    ),
    "a summary with no parent": (
        [line("3", None, "user", "So far", isCompactSummary=True), line("4", "3", "user", "c")],
        ["a", "b", "c"],
    ),
    "an edited first prompt": ([line("3", None, "user", "c")], ["c"]),
    "a retry": ([line("3", "1", "assistant", "c")], ["a", "c"]),
    "a return to the first branch": (
        [line("3", "2", "user", "c"), line("4", "2", "user", "x"), line("5", "3", "assistant", "d")],
        ["a", "b", "c", "d"],
    ),
    "repeated lines": (OPENING, ["a", "b"]),
    "a command": (
        [
            line("3", None, "user", COMMAND),
            line("4", "3", "user", "<local-command-stdout>ok</local-command-stdout>"),
        ],
        ["a", "b", "/fix it"],
    ),
    "a reminder": ([line("3", "2", "user", ["<system-reminder>x</system-reminder>", "c"])], ["a", "b", "c"]),
    "a queued prompt": (
        [{"type": "attachment", "parentUuid": "2", "attachment": {"type": "queued_command", "prompt": "c"}}],
        ["a", "b", "c"],
    ),
}


@pytest.mark.parametrize(("lines", "expected"), CONTINUATIONS.values(), ids=CONTINUATIONS)
def test_a_log_gives_what_was_said_and_not_withdrawn(load, store, lines, expected):
    load(jsonl(*OPENING, *lines))
    assert transcripts(store) == [expected]


def test_a_project_gives_a_thread_for_each_session_and_subagent(load, store):
    files = {
        "s.jsonl": jsonl(*OPENING),
        "s/subagents/agent-7.jsonl": jsonl(line("9", None, "user", "task", isSidechain=True, agentId="7")),
        "titles.jsonl": jsonl({"type": "summary", "summary": "x", "leafUuid": "0"}),
    }
    assert load(zipped(files))["skipped"]["files with no messages"] == 1
    assert {thread.id: len(said(thread)) for thread in store.threads()} == {"s": 2, "s/agent-7": 1}


def test_a_log_that_was_cut_short_and_has_grown_gets_what_is_new(load, store):
    whole = jsonl(*OPENING, line("3", "2", "user", "c"))
    with pytest.raises(InvalidInput, match="line 3: "):
        load(f"{whole[:-9]}\n{whole}")
    first, second = load(whole[:-9]), load(whole)
    assert (first["messages"], first["skipped"], second["messages"]) == (2, {"unfinished last lines": 1}, 1)
    assert transcripts(store) == [["a", "b", "c"]]
