"""A space is read by whoever is given its name, and by nobody else."""

import io
import itertools
import json

import psycopg
import pytest

from pgmemory import Conflict, InvalidInput
from pgmemory.learning import Learned, NewFact
from pgmemory.models.message import Message
from pgmemory.queries.base.owner import GENERAL, OPERATOR, Owner
from pgmemory.transfer import export, import_files
from tests.learning.support import Recording, each_turn, known
from tests.support import contents


@pytest.fixture
def ana(store):
    """Each owner has said one thing about kiwis, and knows one."""
    owners = {
        "ana": store.for_user("ana"),
        "bo": store.for_user("bo"),
        "handbook": store.space("handbook"),
        "apollo": store.space("apollo").for_user("bo"),
        "board": store.space("board"),
        "general": store,
    }
    for name, owner in owners.items():
        owner.thread(name).add(f"kiwi {name}")
        owner.facts.remember(f"kiwi fact {name}", key="fruit")
    return store.for_user("ana", spaces=["handbook", "apollo"])


def threads_of(found):
    return sorted(getattr(each, "message", each).thread_id for each in found)


def test_the_four_searches_read_her_spaces_and_nothing_else_does(ana):
    recalled = ana.recall("kiwi")
    for found in ana.search("kiwi"), ana.similar("kiwi"), ana.similar("kiwi", exact=True), recalled.hits:
        assert {(hit.message.thread_id, hit.message.space_id) for hit in found} == {
            ("ana", None),
            ("apollo", "apollo"),
            ("handbook", "handbook"),
        }
    for found in ana.facts.search("kiwi"), recalled.facts:
        assert {fact.space_id for fact in found} == {None, "apollo", "handbook"}
        assert len(found) == 3
    assert 'fact in "handbook" since' in recalled.text
    assert 'user "bo" in "apollo": "kiwi apollo"' in recalled.text
    assert (threads_of(ana.messages()), [thread.id for thread in ana.threads()]) == (["ana"], ["ana"])
    assert known(ana) == ["kiwi fact ana"]
    assert threads_of(ana.search("kiwi", space_id="handbook")) == ["handbook"]
    assert ana.search("kiwi", space_id="board") == []
    with pytest.raises(Conflict, match="belongs to a space"):
        ana.thread("apollo").messages()


def test_a_recall_with_no_user_reads_no_space(store, ana):
    found = store.recall("kiwi")
    assert (threads_of(found.hits), contents(found.facts)) == (["general"], ["kiwi fact general"])


@pytest.mark.parametrize(
    "widen",
    [
        lambda ana: ana.space("board"),
        lambda ana: ana.for_user("ana", spaces=["board"]),
        lambda ana: ana.space("apollo").space("handbook"),
        lambda ana: ana.space("apollo").for_user("bo"),
        lambda ana: ana.ownerless(),
        lambda ana: ana.erase(space_id="apollo"),
        lambda ana: ana.space("apollo").erase(),
        lambda ana: export(ana, io.StringIO(), space_id="apollo"),
    ],
)
def test_a_handle_cannot_be_widened(ana, widen):
    with pytest.raises(InvalidInput):
        widen(ana)


@pytest.mark.parametrize("spaces", [b"handbook", [None], [""], [7], ["a\0"], 7])
def test_bad_names_are_refused(store, spaces):
    with pytest.raises(InvalidInput, match="space"):
        store.for_user("ana", spaces=spaces)


def test_a_member_reads_all_and_changes_only_her_own(store, ana):
    room = ana.space("apollo").thread("apollo")
    [theirs], hers = room.messages(), room.add("We ship on Friday")
    [fact] = ana.space("apollo").facts.current()
    assert (hers.user_id, hers.space_id, theirs.user_id) == ("ana", "apollo", "bo")
    for change in (
        lambda: room.update(theirs.id, content="edited"),
        lambda: room.remove(theirs.id),
        lambda: room.set(title="Mine"),
        room.delete,
        lambda: room.facts.forget(fact.id),
        lambda: room.facts.pin(fact.id),
        lambda: room.facts.remember("Mine", replaces=fact.id),
    ):
        with pytest.raises(InvalidInput, match="did not write"):
            change()
    room.update(hers.id, content="We ship on Monday")
    assert contents(store.for_user("ana").search("ship", space_id="apollo")) == ["We ship on Monday"]
    room.clear()
    assert (room.messages(), room.facts.current()) == ([theirs], [fact])


def test_what_is_learned_in_a_space_is_the_spaces_and_goes_with_its_author(store):
    for user in "ana", "bo":
        store.space("apollo").for_user(user).thread("standup").add(f"{user} was here")
    store.for_user("ana").facts.remember("Is deaf")
    store.learn(learner := Recording())
    assert {(batch.space_id, batch.user_id, len(batch.facts)) for batch in learner.batches} == {
        ("apollo", None, 0)
    }
    assert known(store.space("apollo")) == ["Said ana was here", "Said bo was here"]
    assert known(store.for_user("ana")) == ["Is deaf"]

    store.erase(user_id="ana")
    store.learn(each_turn)
    assert known(store) == ["Said bo was here"]
    assert store.thread("standup").summary().text == "bo was here"


def test_a_learner_cannot_carry_a_spaces_words_to_a_user(store):
    said = store.space("board").thread("minutes").add("The merger is on")
    store.for_user("ana").thread("chat").add("Hello")
    store.learn(lambda batch: Learned(facts=[NewFact("The merger is on", source=said)]))
    assert known(store.for_user("ana")) == []


def records(store, **owner):
    export(store, out := io.StringIO(), **owner)
    return [json.loads(line) for line in out.getvalue().splitlines()][1:]


def test_a_space_is_exported_and_erased_whole_and_alone(store, ana, tmp_path):
    apollo = ana.space("apollo")
    apollo.contexts.save("plan", {"kiwi": 1})
    apollo.items.put(("notes",), "k", {"text": "kiwi"})
    export(store, tmp_path / "apollo.jsonl", space_id="apollo")
    import_files(copy := store.with_namespace(store.namespace + "-copy"), tmp_path / "apollo.jsonl")
    assert records(copy) == records(store, space_id="apollo")
    assert copy.space("apollo").contexts.load("plan").value == {"kiwi": 1}

    others = [each for each in records(store)[:-1] if each not in records(copy)]
    store.erase(space_id="apollo")
    assert records(store)[:-2] == others
    assert "apollo" not in json.dumps(others)


def test_one_document_can_be_in_two_spaces(store, tmp_path):
    (tmp_path / "refunds.md").write_text("# Refunds\n\nThey take 30 days.")
    for name in "handbook", "apollo", "handbook":
        import_files(store, tmp_path, space_id=name)
    assert sorted(hit.message.space_id for hit in store.search("refunds")) == ["apollo", "handbook"]
    assert not store.recall("refunds").hits


def test_a_spaces_queue_is_its_own(store):
    store.space("apollo").thread("jobs").add("Write the intro", send_to="writer")
    for other in store.space("board"), store.for_user("ana", spaces=["apollo"]), store.ownerless():
        with other.claim("writer") as message:
            assert message is None
    with store.space("apollo").claim("writer") as message:
        assert message.space_id == "apollo"


def test_sql_clients_have_spaces(store, ana, call):
    call("add_message", "standup", "user", "kiwi from SQL", space_id="apollo", user_id="cy")
    call("remember", "kiwi fact from SQL", space_id="apollo")
    [added] = store.space("apollo").thread("standup").messages()
    assert (added.user_id, added.space_id) == ("cy", "apollo")
    assert "kiwi fact from SQL" in known(store.space("apollo"))
    for function in "search", "keyword_search":
        found = call(function, "kiwi", of_user="ana", in_spaces=["handbook", "apollo"])
        assert sorted(row[0] for row in found) == threads_of(ana.search("kiwi"))
        assert call(function, "kiwi", in_spaces=None) == []
    for owner in {"user_id": "cy"}, {"space_id": "board"}:
        with pytest.raises(psycopg.errors.UniqueViolation):
            call("add_message", "standup", "user", "Let me in", **owner)
    with pytest.raises(psycopg.errors.DataError):
        call("add_message", "new", "user", "Lost", space_id=None)


def test_python_and_sql_state_one_rule(db):
    in_sql = {
        OPERATOR: "pgmemory._anyone(), ARRAY[pgmemory._anyone()], false",
        GENERAL: "pgmemory._anyone(), ARRAY[pgmemory._anyone()], true",
        Owner.of("ana"): "'ana', ARRAY[pgmemory._anyone()], false",
        Owner.of(None, "apollo"): "pgmemory._anyone(), '{apollo}', false",
    }
    for (owner, arguments), user, space in itertools.product(
        in_sql.items(), [None, "ana", "bo"], [None, "apollo", "board"]
    ):
        answers = db.execute(
            f"""SELECT ({owner.rows("m")}) IS TRUE, pgmemory._reaches(m.user_id, m.space_id, {arguments}) IS TRUE
            FROM (SELECT %(row_user)s::text AS user_id, %(row_space)s::text AS space_id) m""",
            owner.params | {"row_user": user, "row_space": space},
        ).fetchone()
        assert answers == (owner.reaches(Message("", user_id=user, space_id=space)),) * 2, (
            owner,
            user,
            space,
        )


def test_the_commands_take_a_space(store, cli):
    cli("add", "standup", "kiwi on Friday", "--space", "apollo", "--user", "bo")
    cli("facts", "--remember", "Ships kiwis", "--space", "apollo")
    store.for_user("ana").thread("own").add("kiwi at home")
    store.for_user("bo").thread("private").add("kiwi in secret")
    found = json.loads(cli("search", "kiwi", "--user", "ana", "--space", "apollo", "--json").stdout)
    assert sorted(hit["message"]["thread_id"] for hit in found) == ["own", "standup"]
    erased = json.loads(cli("erase", "--space", "apollo", "--yes", "--json").stdout)
    assert (erased["messages"], erased["facts"], store.count()) == (1, 1, 2)


def test_a_member_cannot_delete_a_fact_by_superseding_it(store):
    handbook = store.space("handbook")
    handbook.facts.remember("Refunds take 30 days", key="refunds")
    member = handbook.for_user("ana").facts
    member.forget(member.remember("No refunds", key="refunds").id)
    assert [fact.content for fact in handbook.facts.current()] == ["Refunds take 30 days"]


def test_recall_can_be_kept_within_a_thread_of_one_of_the_users_spaces(store):
    for name in ("standup", "retro"):
        store.space("apollo").thread(name).add(f"Deploy after the {name}")
    store.for_user("bo").thread("own").add("Deploy never")
    ana = store.for_user("ana", spaces=["apollo"])
    assert contents(ana.recall("deploy", within="standup").hits) == ["Deploy after the standup"]
    assert ana.recall("deploy", within="own").hits == []


def test_a_spaces_document_is_still_replaced_after_its_general_twin_is_deleted(store, tmp_path):
    (path := tmp_path / "refunds.md").write_text("30 days")
    import_files(store, path)
    [general] = store.threads()
    import_files(store, path, space_id="handbook")
    general.delete()
    path.write_text("14 days")
    import_files(store, path, space_id="handbook")
    assert contents(store.messages()) == ["14 days"]
