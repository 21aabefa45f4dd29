"""LLMLearner, against a scripted OpenAI-compatible server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from pgmemory import InvalidInput
from pgmemory.learning import Learned, LLMLearner
from tests.learning.support import backlog, known
from tests.support import PAST


def answer(*facts, verdicts=(), summary="So far"):
    new = [{"turn": turn, "quote": quote, "fact": fact} for turn, quote, fact in facts]
    return json.dumps({"known_facts": list(verdicts), "new_facts": new, "summary": summary})


GOOD = answer((1, "LIVE in  Lisbon.", "Lives in Lisbon"))


@pytest.fixture
def server():
    """`reply(prompt)` gives the model's text, with a finish reason or not; an HTTP status; or None, to hang."""
    ended = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            http.requests.append((self.headers["Authorization"], body))
            if (reply := http.reply(json.loads(body["messages"][-1]["content"]))) is None:
                ended.wait()
                return
            text, reason = reply if isinstance(reply, tuple) else (reply, "stop")
            choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", "content": text}}
            usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
            completion = {
                "id": "1",
                "object": "chat.completion",
                "created": 1,
                "model": "m",
                "choices": [choice],
                "usage": usage,
            }
            self.send_response(reply if isinstance(reply, int) else 200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({} if isinstance(reply, int) else completion).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.requests, http.url = [], f"http://127.0.0.1:{http.server_port}/v1"
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield http
        ended.set()
        http.shutdown()


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        ("The user lives in Lisbon.", "JSON"),
        ((GOOD[:40], "length"), "m: "),
        ((answer(), "length"), "cut off"),
        (answer((1, "I own a yacht", "Owns a yacht")), "quote is not in turn 1"),
        (answer((1, "...", "Owns a yacht")), "quote is not in turn 1"),
        (answer((2, "You like tea", "Likes tea")), "not the user's"),
        (answer((9, "I live in Lisbon", "Lives in Lisbon")), "turn 9"),
        (answer(verdicts=[{"id": "f1", "verdict": "unrelated"}]), "one verdict for each"),
        (answer(summary=""), "summary is empty"),
        (429, "429"),
        (None, "did not answer"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_reply_is_a_failure_and_other_users_go_on(store, server, bad, named):
    for user in ("ana", "bo"):
        store.thread(user, user_id=user).add_many(
            [f"I live in Lisbon, says {user}", {"role": "assistant", "content": "You like tea"}]
        )
    server.reply = lambda prompt: bad if "ana" in prompt["new_turns"][0]["text"] else GOOD
    done = store.learn(LLMLearner("m", base_url=server.url, timeout=5 if bad is None else 60))
    assert (done["failed"], known(store, user_id="ana"), known(store)) == (1, [], ["Lives in Lisbon"])
    assert named in backlog(store)[0]["error"]
    assert len(server.requests) == 2


def test_verdicts_change_end_and_repeat_facts_and_the_cost_is_recorded(store, server, monkeypatch, cli):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai-only")
    for year, text in enumerate(
        ("Lives in Paris", "Lives in France", "Works", "Likes tea", "Has a cat"), 2000
    ):
        store.facts.remember(text, user_id="ana", valid_from=f"{year}-01-01")
    store.thread("t", user_id="ana").add("I moved to Lisbon, quit, and still like tea", created_at=PAST)
    verdicts = [
        {"id": f"f{number}", "verdict": verdict, "turn": 1, "quote": "I moved", "new_fact": "Lives in Lisbon"}
        for number, verdict in enumerate(("changes", "changes", "ends", "repeats", "unrelated"), 1)
    ]
    server.reply = lambda prompt: answer(verdicts=verdicts)
    done = cli("maintain", "--llm", "m", "--llm-url", server.url, "--instructions", "Only travel", "--json")
    assert json.loads(done.stdout)["ended"] == 2
    assert (known(store), store.thread("t").summary().text) == (
        ["Has a cat", "Likes tea", "Lives in Lisbon"],
        "So far",
    )
    [(key, request)] = server.requests
    assert "for-openai-only" not in key
    assert "Only travel" in request["messages"][0]["content"]
    assert f"{PAST:%Y-%m-%d}" in request["messages"][-1]["content"]
    assert store.stats()["learning_tokens"] == 110


def test_the_command_asks_before_a_large_backlog(store, server, cli, db):
    store.thread("t").add("first")
    db.execute(
        """INSERT INTO pgmemory.messages (namespace, thread_id, seq, id, role, content)
           SELECT %s, 't', n, n, 'user', '' FROM generate_series(2, 10001) n""",
        [store.namespace],
    )
    assert "10,001 messages" in cli("maintain", "--llm", "m", "--llm-url", server.url, check=False).stderr
    assert server.requests == []


def test_an_unknown_model_is_named():
    with pytest.raises(InvalidInput, match="nobody:nothing"):
        LLMLearner("nobody:nothing")


def test_no_verdict_or_source_is_lost_where_two_name_one_text(store, server):
    for year, text, ttl in ((2000, "Paris", None), (2001, "Lisbon", 3600)):
        store.facts.remember(text, user_id="ana", valid_from=f"{year}-01-01", ttl=ttl)
    (thread := store.thread("t", user_id="ana")).add_many(["tea", "tea"])
    verdicts = [
        {"id": id_, "verdict": verdict, "turn": 1, "quote": "tea", "new_fact": "Lisbon"}
        for id_, verdict in (("f1", "changes"), ("f2", "repeats"))
    ]
    server.reply = lambda prompt: answer((2, "tea", "Tea"), (1, "tea", "Tea"), verdicts=verdicts)
    store.learn(LLMLearner("m", base_url=server.url))
    thread.pop()
    assert [(f.content, f.expires_at is None) for f in store.facts.current()] == [
        ("Lisbon", False),
        ("Tea", True),
    ]


def test_a_fact_from_an_expiring_turn_lasts_once_it_is_repeated_in_a_lasting_one(store, server):
    chat = store.thread("t", user_id="ana")
    store.facts.remember("Likes tea", source=chat.add("For now", ttl=3600))
    store.learn(lambda batch: Learned())
    chat.add("tea")
    server.reply = lambda prompt: answer(
        verdicts=[{"id": "f1", "verdict": "repeats", "turn": 1, "quote": "tea"}]
    )
    store.learn(LLMLearner("m", base_url=server.url))
    assert [fact.expires_at for fact in store.facts.current()] == [None]


@pytest.mark.parametrize(
    ("model", "limit"), [("qwen3", "max_tokens"), ("gpt-6.1-terra", "max_completion_tokens")]
)
def test_the_schema_is_enforced_and_the_limit_understood(store, thread, server, model, limit):
    thread.add("Hello")
    server.reply = lambda prompt: answer()
    assert store.learn(LLMLearner(model, base_url=server.url, max_tokens=500))["batches"] == 1
    [(_, request)] = server.requests
    schema = request["response_format"]["json_schema"]
    assert (request[limit], schema["strict"], schema["schema"]["additionalProperties"]) == (500, True, False)


def test_a_fallback_model_takes_over(store, thread, server):
    provider = OpenAIProvider(base_url=server.url, api_key="none")
    thread.add("I live in Lisbon")
    server.reply = lambda prompt: 400 if server.requests[-1][1]["model"] == "a" else GOOD
    store.learn(LLMLearner(FallbackModel(*(OpenAIChatModel(name, provider=provider) for name in "ab"))))
    assert known(store) == ["Lives in Lisbon"]
