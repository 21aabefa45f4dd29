import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

from pgmemory.integrations.anthropic import AsyncPgMemoryTool, PgMemoryTool
from tests.support import contents

NOTE = "/memories/note.md"


def answer(tool, **command):
    """A folder's size is the file system's, and so are the words of its refusals."""
    try:
        return re.sub(r"(?m)^\S+(?=\t\S*/$)|(?<=items:\n)\S+", "", tool.call(command))
    except ToolError as error:
        return (
            "refused" if re.match("memory: (?!already)|/memories itself", str(error)) else f"error: {error}"
        )


@pytest.mark.parametrize("seed", range(3))
def test_it_answers_as_the_sdks_local_tool_does(store, tmp_path, seed):
    tools, pick = (
        (PgMemoryTool(store, user_id="ana"), BetaLocalFilesystemMemoryTool(str(tmp_path))),
        Random(seed).choice,
    )

    def path():
        return "/".join(
            ["/memories", *(pick(["a", "a", "b", "é-", ".h"]) for _ in range(pick([1, 1, 2, 2, 3])))]
        )

    def text():
        return pick(["", "one", "one\ntwo\n", "x\r\ny\n\n", "aaa\n" * 300, "1\n2\n3\n4\ntwo\n6\n7\n8"])

    for _ in range(250):
        old, new = path(), path()
        command = pick(
            [
                {
                    "command": "view",
                    "path": pick([old, old + "/", "/memories"]),
                    "view_range": pick([None, [2, -1], [0, 2], [9]]),
                },
                {"command": "create", "path": old, "file_text": text()},
                {"command": "create", "path": old, "file_text": text()},
                {
                    "command": "str_replace",
                    "path": old,
                    "old_str": pick(["two", "aa", "o", "", "no"]),
                    "new_str": text(),
                },
                {"command": "insert", "path": old, "insert_line": pick([-1, 0, 1, 2]), "insert_text": text()},
                {"command": "delete", "path": old},
                {"command": "rename", "old_path": old, "new_path": old if new.startswith(old + "/") else new},
            ]
        )
        ours, theirs = (answer(tool, **command) for tool in tools)
        assert ours == theirs, command


@pytest.mark.parametrize(
    "command",
    [
        *(
            {"command": "create", "path": path, "file_text": "x"}
            for path in ("/memories/../x", "/memories/a/../../x", "/memoriesx", "x", "/memories/\0", 5)
        ),
        {"command": "create", "path": NOTE},
        {"command": "create", "path": NOTE, "file_text": "x" * (2**24 + 1)},
        {"command": "delete", "path": "/memories/."},
    ],
    ids=lambda command: ascii(command)[:60],
)
def test_bad_input_is_an_error_for_the_model(store, command):
    with pytest.raises(ToolError):
        PgMemoryTool(store).call(command)
    assert store.threads() == []


def test_files_have_history_are_searchable_and_belong_to_their_user(store):
    ana = PgMemoryTool(store, user_id="ana")
    ana.call({"command": "create", "path": NOTE, "file_text": "likes tea"})
    asyncio.run(
        AsyncPgMemoryTool(store, user_id="ana").call(
            {"command": "str_replace", "path": NOTE, "old_str": "tea", "new_str": "mate"}
        )
    )
    assert (ana.history(NOTE), contents(store.search("likes", user_id="ana"))) == (
        ["likes tea", "likes mate"],
        ["likes mate"],
    )
    assert "does not exist" in answer(PgMemoryTool(store, user_id="bo"), command="view", path=NOTE)
    with ThreadPoolExecutor(6) as pool:
        list(
            pool.map(
                lambda n: ana.call(
                    {"command": "insert", "path": NOTE, "insert_line": 0, "insert_text": str(n)}
                ),
                range(12),
            )
        )
    assert len(ana.history(NOTE)[-1].splitlines()) == 13
    ana.clear_all_memory()
    assert (ana.history(NOTE), store.count()) == ([], 0)
