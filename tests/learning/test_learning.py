import json
from asyncio import CancelledError, run

import pytest

from benchmarks import learning as benchmark
from pgmemory import Conflict, InvalidInput, Message
from pgmemory.agents import MemoryProvider, build_prompt
from pgmemory.learning import Ended, Learned, NewFact
from pgmemory.models.window import estimate_tokens
from pgmemory.transfer import export, import_files
from tests.learning.support import Recording, backlog, each_turn, known
from tests.support import PAST, contents


@pytest.fixture
def chat(store):
    return store.thread("chat", user_id="ana")


def test_each_turn_is_learned_once_with_its_source_and_date(store, chat, call, cli):
    said = chat.add("a", created_at=PAST)
    call("add_message", "chat", "user", "b")
    assert list(store.learn(each_turn).values()) == [1, 2, 2, 0, 1, 0, 0]
    first, second = store.facts.current()
    assert (first.user_id, first.valid_from, store.facts.sources(first.id)[0].message) == ("ana", PAST, said)
    assert "chat #1: a" in cli("facts").stdout
    assert json.loads(cli("facts", "--json").stdout)[0]["sources"][0]["message_id"] == said.id
    store.facts.remember("Knows b", replaces=second.id)
    chat.add("c")
    run(store.aio.learn(learner := Recording()))
    [batch] = learner.batches
    assert (contents(batch.earlier), contents(batch.facts), batch.summary) == (
        ["a", "b"],
        ["Said a", "Knows b"],
        "a b",
    )
    assert (known(store), chat.summary().text, chat.summary().through_seq) == (
        ["Knows b", "Said a", "Said c"],
        "a b c",
        3,
    )
    assert (store.learn(each_turn)["batches"], backlog(store)) == (0, [])
    with pytest.raises(Conflict):
        store.thread("chat", user_id="bo").summary()


def test_documents_instructions_and_recalled_text_reach_no_learner(store, chat):
    store.facts.remember("Likes tea", user_id="ana")
    chat.add_many(Message("x", role=role) for role in ("system", "developer", "document") for _ in range(30))
    chat.add(store.recall("tea", user_id="ana").text + "\nA drink?")
    store.thread("memory-storage:role").add("a copy")
    store.learn(learner := Recording())
    assert [contents(batch.messages) for batch in learner.batches] == [["A drink?"]]


def test_guests_and_expiring_turns_stay_out_of_the_summary(store, chat):
    chat.add("one")
    store.thread("chat").add("guest", user_id="bo")
    chat.add("code", ttl=3600)
    chat.add("two")
    store.learn(learner := Recording())
    assert chat.summary().text == "one two"
    assert [(b.user_id, contents(b.earlier), b.summary) for b in learner.batches[1::2]] == [
        ("bo", [], None),
        ("ana", ["one"], "one"),
    ]
    assert known(store, user_id="bo") == ["Said guest"]
    assert [fact.content for fact in store.facts.current() if fact.expires_at] == ["Said code"]


def test_replacing_and_ending_are_undone_with_their_sources(store, chat):
    paris, job = (store.facts.remember(text, user_id="ana", valid_from=PAST) for text in ("Paris", "Works"))
    moved, quit_, again = chat.add_many([Message("moved"), Message("quit"), Message("moved, as I said")])
    answer = Learned([NewFact("Lisbon", [moved, again], replaces=paris.id)], [Ended(job.id, quit_)])
    assert store.learn(lambda batch: answer)["ended"] == 1
    assert (known(store), [each.ends for each in store.facts.sources(job.id)]) == (["Lisbon"], [True])
    assert [store.facts.get(job.id).valid_to, chat.remove(moved.id), known(store)] == [
        quit_.created_at,
        True,
        ["Lisbon"],
    ]
    chat.truncate(after=0)
    assert known(store) == ["Paris", "Works"]


def test_old_news_ends_nothing_and_one_fact_can_give_way_to_two(store, chat):
    tea = store.facts.remember("Tea", user_id="ana")
    old = chat.add("long ago", created_at=PAST)
    assert store.learn(lambda batch: Learned(ended=[Ended(tea.id, old)]))["ended"] == 0
    new = chat.add("coffee and juice")
    store.learn(lambda batch: Learned([NewFact(text, new, replaces=tea.id) for text in ("Coffee", "Juice")]))
    assert known(store) == ["Coffee", "Juice"]


def test_an_applications_facts_stay_its_own(store):
    general = store.facts.remember("Paris", user_id="ana", key="home")
    store.facts.remember("Secret", user_id="ana", application_id="bank")
    said = store.thread("t", user_id="ana", application_id="shop").add("moved")
    store.learn(learner := Recording(lambda batch: Learned([NewFact("Lisbon", said, replaces=general.id)])))
    assert contents(learner.batches[0].facts) == ["Paris"]
    assert [(f.content, f.application_id) for f in store.facts.current(key="home")] == [("Lisbon", "shop")]


def test_of_many_facts_those_that_bear_on_the_turns_are_offered(store, chat):
    for text in (*(f"Filler number {n}" for n in range(60)), "Lives in Paris", "Owns a cat"):
        store.facts.remember(text, user_id="ana")
    chat.add_many(["I left Paris", "My cat died"])
    store.learn(learner := Recording())
    assert (len(offered := contents(learner.batches[0].facts)), offered[-2:]) == (
        30,
        ["Lives in Paris", "Owns a cat"],
    )


def cancelled(batch):
    raise CancelledError


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        (lambda batch: None, "must return a Learned"),
        (cancelled, "CancelledError"),
        (lambda batch: Learned([NewFact("x", batch.messages[0], valid_from="9999-12-01", ttl=1e7)]), "9999"),
        (lambda batch: 1 / 0, "ZeroDivisionError"),
        (lambda batch: Learned(summary=" "), "empty"),
        (lambda batch: Learned(["text"]), "list of NewFact"),
        (lambda batch: Learned([NewFact("x", batch.earlier[0])]), "not one of batch.messages"),
        (lambda batch: Learned([NewFact("x", [])]), "not one of batch.messages"),
        (lambda batch: Learned([NewFact("x", batch.messages[0]), NewFact("", batch.messages[0])]), "blank"),
        (lambda batch: Learned(ended=[Ended("other", batch.messages[0])]), "not one of batch.facts"),
    ],
)
def test_a_bad_answer_is_a_visible_failure_that_holds_up_no_other_thread(store, chat, answer, named):
    chat.add("a")
    store.learn(each_turn)
    chat.add("b")
    store.thread("other", user_id="ana").add("c")
    done = store.learn(lambda batch: answer(batch) if batch.thread_id == "chat" else each_turn(batch))
    assert (done["failed"], known(store), chat.summary().text) == (1, ["Said a", "Said c"], "a")
    assert named in backlog(store)[0]["error"]
    store.learn(learner := Recording())
    assert (named in learner.batches[0].error, backlog(store), len(known(store))) == (True, [], 3)


@pytest.mark.parametrize(
    "interfere",
    [
        lambda store, chat: store.erase(user_id="ana"),
        lambda store, chat: chat.update("2", content="new"),
        lambda store, chat: chat.truncate(after="1"),
        lambda store, chat: chat.clear(),
        lambda store, chat: (chat.delete(), chat.add_many([Message("one", id="1"), Message("new", id="2")])),
    ],
    ids=["erase", "edit", "truncate", "clear", "replace"],
)
@pytest.mark.parametrize("fails", [False, True])
def test_nothing_is_written_from_text_that_was_taken_back_during_the_call(store, chat, interfere, fails):
    chat.add_many([Message("one", id="1"), Message("secret", id="2")])

    def learner(batch):
        if "secret" in contents(batch.messages):
            interfere(store, chat)
            if fails:
                raise ValueError("secret")
        return each_turn(batch)

    assert store.learn(learner)["failed"] == 0
    assert "secret" not in repr([known(store), chat.summary(), backlog(store)])
    assert known(store) == sorted(f"Said {text}" for text in contents(chat.messages()))


def test_a_fact_that_is_forgotten_during_the_call_does_not_come_back(store, chat):
    old = store.facts.remember("Secret", user_id="ana")
    said = chat.add("yes")

    def learner(batch):
        store.facts.forget(old.id)
        return Learned([NewFact(fact.content, said) for fact in batch.facts])

    assert (store.learn(learner)["batches"], known(store)) == (1, [])


def test_a_summary_is_rebuilt_without_taking_facts_again(store, chat):
    a, b, _ = chat.add_many(["a", "b", "c"])
    store.learn(each_turn)
    store.facts.remember("Other", replaces=next(f.id for f in store.facts.current() if f.content == "Said c"))
    chat.remove(b.id)
    assert chat.summary() is None
    chat.add("d")
    store.learn(learner := Recording())
    assert [batch.needs_facts for batch in learner.batches] == [False, True]
    assert (chat.summary().text, known(store)) == ("a c d", ["Other", "Said a", "Said d"])
    chat.update(a.id, content="A")
    store.learn(each_turn)
    assert (chat.summary().text, known(store)) == ("A c d", ["Other", "Said A", "Said d"])
    chat.update(a.id, ttl=3600)
    store.learn(each_turn)
    assert chat.summary().text == "c d"


def test_ending_a_conversation_keeps_its_facts_unless_asked(store, chat):
    for thread in (chat, store.thread("other", user_id="ana")):
        thread.add_many(["both", thread.id])
    store.learn(each_turn)
    chat.clear()
    assert (chat.summary(), len(known(store))) == (None, 3)
    chat.delete(facts=True)
    assert known(store) == ["Said both", "Said other"]
    store.thread("other").clear(facts=True)
    assert known(store) == []


def test_erasing_leaves_no_summary_in_a_thread_that_guests_keep_alive(store, chat):
    chat.add("mine")
    store.thread("chat").add("guest", user_id="bo")
    store.learn(each_turn)
    store.erase(user_id="ana")
    assert (store.thread("chat").summary(), known(store)) == (None, ["Said guest"])


def test_since_passes_over_old_turns_and_a_user_learns_only_their_own(store, chat):
    chat.add_many([Message("old", created_at=PAST), Message("new")])
    store.thread("his", user_id="bo").add("his")
    store.for_user("ana").learn(each_turn, since=chat.messages()[1].created_at)
    assert known(store) == ["Said new"]
    store.learn(each_turn)
    assert known(store) == ["Said his", "Said new"]
    with pytest.raises(InvalidInput, match="learner must be"):
        store.learn("openai:gpt-6.1-terra")


def test_an_export_keeps_what_was_learned(store, chat, tmp_path):
    job = store.facts.remember("Works", user_id="ana")
    quit_ = chat.add("quit")
    store.learn(lambda batch: Learned(ended=[Ended(job.id, quit_)], summary="She quit"))
    chat.add("later")
    export(store, tmp_path / "out")
    import_files(copy := store.with_namespace(store.namespace + "2"), tmp_path / "out")
    copy.learn(each_turn)
    assert (copy.thread("chat").summary().text, known(copy)) == ("She quit later", ["Said later"])
    copy.thread("chat").remove(quit_.id)
    assert known(copy) == ["Said later", "Works"]


@pytest.mark.parametrize("recalling", [False, True])
def test_a_small_prompt_keeps_the_order_number_of_the_first_turn(store, chat, recalling):
    async def learner(batch):
        return Learned(summary=(batch.summary or batch.messages[0].content) + " And so on." * 40)

    def prompt():
        return run(
            build_prompt(
                chat, max_tokens=1000, memory=MemoryProvider(store, user_id="ana") if recalling else None
            )
        )

    chat.add("My order is A-4711")
    chat.remove(chat.add("a gap in seq").id)
    chat.add("Thanks")
    store.learn(learner)
    assert "Summary" not in repr(prompt())
    chat.add_many(Message(f"The weather, part {n}", role=("user", "assistant")[n % 2]) for n in range(299))
    store.learn(learner)
    sent = prompt()
    assert ("A-4711" in str(sent[-3:-1]), sent[-1]["content"]) == (True, "The weather, part 298")
    assert sum(estimate_tokens(message["content"]) + 4 for message in sent) <= 1000


def test_the_extraction_benchmark_tells_silence_from_junk(store):
    assert +benchmark.run(store, lambda batch: Learned(), benchmark.CASES) == {"small talk": 5}
    assert not +benchmark.run(store.with_namespace(store.namespace + "2"), each_turn, benchmark.CASES[:6])


def jobs(batch):
    said = {message.content.strip("."): message for message in batch.messages}
    ended = [Ended(fact.id, said["quit"]) for fact in batch.facts if "quit" in said]
    return Learned([NewFact("Works", said["hired"])] if "hired" in said else [], ended)


def test_a_users_threads_are_learned_in_the_order_said_and_an_edit_revives_nothing(store, chat):
    other = store.thread("other", user_id="ana")
    other.add("hello")
    hired = chat.add("hired")
    other.add("quit")
    chat.add("thanks")
    store.learn(jobs)
    assert (known(store), len(store.facts.history())) == ([], 1)
    chat.update(hired.id, content="hired.")
    store.learn(jobs)
    assert known(store) == []


def test_a_visitors_own_turns_join_the_summary_when_the_thread_becomes_theirs(store, thread):
    thread.add_many([Message("4711", user_id="ana"), Message("ok", role="assistant")])
    store.learn(each_turn)
    thread.set(user_id="ana")
    store.learn(each_turn)
    assert (thread.summary().text, known(store)) == ("4711 ok", ["Said 4711"])


def test_a_newer_export_brings_no_forgotten_fact_back(store, chat, tmp_path):
    copy = store.with_namespace(store.namespace + "2")
    for text in "ab":
        chat.add(text)
        store.learn(each_turn)
        store.facts.forget(store.facts.current()[0].id)
        export(store, tmp_path / "out")
        import_files(copy, tmp_path / "out")
    copy.learn(each_turn)
    assert (known(copy), copy.thread("chat").summary(), copy.recall("a b").text) == ([], None, "")
