"""Conversations and threads, written as words."""

ROLES = {"q": "user", "a": "assistant", "s": "system"}
LONG = "q-with-words-that-nobody-says-twice"


def chat(words, ids=False):
    """From words such as "q1 a1". The first letter is the role, and the id is what precedes any colon."""
    return [
        {"role": ROLES[word[0]], "content": word} | ({"id": word.partition(":")[0]} if ids else {})
        for word in words.split()
    ]


def held(thread):
    """Its messages as words, with those that are withdrawn in brackets."""
    rows = thread.messages()
    return " ".join(f"({m.content})" if "pgmemory_withdrawn" in m.metadata else m.content for m in rows)


def call(*names, text=""):
    calls = [
        {"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}} for name in names
    ]
    return {"role": "assistant", "content": text, "tool_calls": calls}


def result(name, text=None):
    return {"role": "tool", "tool_call_id": name, "content": text or name}
