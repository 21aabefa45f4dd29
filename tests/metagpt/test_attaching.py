import asyncio
import copy
import re
from pathlib import Path

import psycopg
import pytest
from metagpt.const import SERDESER_PATH
from metagpt.memory import Memory
from metagpt.schema import Message, UserMessage
from metagpt.team import Team

import pgmemory
from pgmemory import Conflict, InvalidInput, Unavailable
from pgmemory.integrations.metagpt import PgMemory, attach
from pgmemory.transfer import import_files
from tests.metagpt.scripted import Draft, Review, ScriptedLLM, Writer, memories, new_team, run
from tests.support import contents, finish, start_python

ROOT = Path(__file__).parents[2]


def test_a_team_sends_the_same_prompts_as_on_stock_memory(store, prompts):
    run(new_team(), rounds=4)
    stock = list(prompts)
    prompts.clear()
    team = run(attach(new_team(), store), rounds=4)
    assert len(stock) >= 4
    assert prompts == stock
    assert all(isinstance(role.rc.memory, PgMemory) for role in team.env.roles.values())


def test_a_new_team_has_equal_memories_and_goes_on_as_the_old_one_would(store, prompts):
    first = run(attach(new_team(), store))
    second = attach(new_team(), store)
    assert len(memories(second)["Writer"]) > 3
    assert memories(second) == memories(first)
    for profile, role in second.env.roles.items():
        assert role.rc.memory == first.env.roles[profile].rc.memory
        assert role.rc.important_memory == first.env.roles[profile].rc.important_memory

    earlier = memories(first)["Writer"][1].content
    prompts.clear()
    run(second, "now a poem", rounds=1)
    assert earlier in prompts[0][-1]["content"]


def test_a_new_process_reads_the_same_history_and_can_serialize_it(store, tmp_path):
    team = run(attach(new_team(), store))
    restart = """
        import pathlib, sys, metagpt.context, pgmemory
        from metagpt.team import Team
        from pgmemory.integrations.metagpt import attach
        from tests.metagpt.scripted import ScriptedLLM, memories, new_team

        metagpt.context.create_llm_instance = ScriptedLLM
        store = pgmemory.connect(sys.argv[1], namespace=sys.argv[2], embedder=None)
        attach(new_team(), store).serialize(pathlib.Path(sys.argv[3]))
        print(memories(attach(Team.deserialize(pathlib.Path(sys.argv[3])), store)))
    """
    before = store.messages()
    assert (
        finish(start_python(restart, store.url, store.namespace, tmp_path, cwd=ROOT)) == f"{memories(team)}\n"
    )
    assert "'Score': 3, 'Counts': {'words': 9}" in str(memories(team))
    assert store.messages() == before


def test_a_deserialized_team_gets_back_what_the_file_lost_and_no_duplicates(store, tmp_path):
    team = attach(new_team(), store)
    team.env.publish_message(UserMessage("a story about a lighthouse"))
    run(team, idea="").serialize(tmp_path)
    rows = store.messages()

    restored = Team.deserialize(tmp_path)
    assert memories(restored) != memories(team)
    assert memories(attach(restored, store)) == memories(team)
    assert store.messages() == rows
    for role in restored.env.roles.values():
        assert role.latest_observed_msg is None or role.latest_observed_msg in role.rc.memory.get()


def test_an_old_file_does_not_hide_newer_messages(store, tmp_path):
    team = run(attach(new_team(), store), rounds=1)
    team.serialize(tmp_path)
    run(team, idea="")
    assert memories(attach(Team.deserialize(tmp_path), store)) == memories(team)


def test_a_failed_action_is_tried_again_after_recovery(store, monkeypatch, prompts):
    team = attach(new_team(), store)
    with monkeypatch.context() as patch:
        patch.setattr(ScriptedLLM, "down", True)
        assert asyncio.run(team.run(idea="a story")) is None
    assert store.count(agent_id="writer") == 0

    recovered = run(attach(Team.deserialize(SERDESER_PATH / "team"), store), "a poem", rounds=1)
    assert "a story" in prompts[0][-1]["content"]
    assert memories(attach(new_team(), store)) == memories(recovered)


def test_attaching_late_or_twice_saves_each_message_once(store):
    team = run(new_team())
    held = memories(team)
    attach(team, store)
    held["Writer"][0].content = "edited in between"
    attach(team.env, store)
    assert memories(team) == held == memories(attach(new_team(), store))
    assert store.count() == sum(map(len, held.values()))


def test_attaching_again_does_not_bring_back_an_erased_user(store):
    team = run(attach(new_team(), store, user_id="ana"), rounds=1)
    store.erase(user_id="ana")
    attach(team, store, user_id="ana")
    assert store.count() == 0


def test_names_and_users_keep_teams_apart(store):
    places = [{}, {"name": "b"}, {"user_id": "ana"}, {"user_id": "bo"}, {"name": "default/writer(Writer)"}]
    for place in places:
        attach(Writer(), store, **place).rc.memory.add(Message(str(place)))
    for place in places:
        assert contents(attach(Writer(), store, **place).get_memories()) == [str(place)]
    store.erase(user_id="ana")
    assert attach(Writer(), store, user_id="ana").get_memories() == []
    assert store.count() == len(places) - 1


def test_sql_and_search_see_what_the_roles_said(store):
    team = run(attach(new_team(), store), rounds=2)
    idea, draft, review = store.messages(agent_id="writer", limit=3)
    assert (idea.role, idea.cause_by, idea.sent_from, idea.send_to) == (
        "Human",
        "UserRequirement",
        None,
        set(),
    )
    assert (draft.role, draft.sent_from) == ("Writer", "tests.metagpt.scripted.Writer")
    assert draft.thread_id == "metagpt/default/writer(Writer)"
    assert review.instruct_content["Score"] == 3
    assert store.messages(cause_by=Review, agent_id="writer")[0] == review
    assert "lighthouse" in store.search("lighthouse", cause_by=Draft)[0].message.content
    shared = f"select distinct id from pgmemory.live_messages where namespace = '{store.namespace}'"
    assert len(store.sql(shared)) == len({m.id for held in memories(team).values() for m in held})


def test_a_role_that_edits_its_message_after_adding_it_acts_once(store, prompts):
    class Editor(Writer):
        async def _act(self):
            message = await super()._act()
            message.send_to = {self.name}
            return message

    team = Team()
    team.hire([Editor()])
    run(attach(team, store), rounds=5)
    assert len(prompts) == 1
    assert store.messages()[-1].send_to == {"writer"}


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda memory: memory.model_copy(deep=True)])
def test_a_copied_memory_has_its_own_list_and_the_same_thread(store, clone):
    memory = attach(Writer(), store).rc.memory
    memory.add(Message("one"))
    [row] = store.messages()
    twin = clone(memory)
    twin.add(Message("two"))
    assert contents(memory.get()) == ["one"]
    assert contents(twin.get()) == contents(store.messages()) == ["one", "two"]
    assert store.messages()[0].seq == row.seq


def test_a_copied_role_can_move_to_a_thread_of_its_own(store):
    role = attach(Writer(), store)
    role.rc.memory.add(Message("shared past"))
    twin = attach(copy.deepcopy(role), store, name="fork")
    twin.rc.memory.add(Message("own future"))
    assert contents(role.rc.memory.thread.messages()) == ["shared past"]
    assert contents(twin.rc.memory.thread.messages()) == ["shared past", "own future"]


def test_attaching_again_never_carries_memories_to_another_user_or_namespace(store):
    role = attach(Writer(), store, user_id="ana")
    role.rc.memory.add(Message("my secret"))
    other = store.with_namespace(f"{store.namespace}-other")
    for place in [store.for_user("bob"), store, other.for_user("ana")]:
        with pytest.raises(Conflict, match="new team for each user"):
            attach(role, place)
    assert (store.count(), other.count()) == (1, 0)


def test_a_team_saved_for_one_user_is_neither_attached_nor_imported_as_anothers(store, tmp_path):
    run(attach(new_team(), store.for_user("ana")), rounds=1).serialize(tmp_path)
    count = store.count()
    for place in (store.for_user("bob"), store):
        with pytest.raises(Conflict, match="memories of user 'ana'"):
            attach(Team.deserialize(tmp_path), place)
    attach(Team.deserialize(tmp_path), store, user_id="ana")
    assert store.count() == count
    import_files(store, tmp_path / "team.json", user_id="bob")
    assert store.count() == store.count(user_id="ana") > count


def test_what_cannot_be_attached_is_refused_and_nothing_changes(store):
    class Special(Memory):
        pass

    team = new_team()
    team.env.roles["Reviewer"].rc.memory = Special()
    for target, reason in [(team, "Special"), (Team(), "hire"), ("writer", "takes a Team")]:
        with pytest.raises(InvalidInput, match=reason):
            attach(target, store)
    with pytest.raises(InvalidInput, match="connect"):
        attach(new_team(), store.url)
    assert type(team.env.roles["Writer"].rc.memory) is Memory
    assert store.threads() == []


def test_a_database_that_is_down_is_reported_and_catches_up_later(server_url, empty_url, caplog):
    name = psycopg.conninfo.conninfo_to_dict(empty_url)["dbname"]
    with (
        pgmemory.connect(empty_url, embedder=None) as store,
        psycopg.connect(server_url, autocommit=True) as admin,
    ):
        team = attach(new_team(), store)
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name]
        )
        with pytest.raises(Unavailable):
            attach(new_team(), store)
        assert asyncio.run(team.run(idea="a story")) is None
        assert "could not be saved" in caplog.text
        assert contents(memories(team)["Writer"]) == ["a story"]

        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        assert memories(team) == memories(attach(new_team(), store))
        assert contents(store.messages(agent_id="writer")) == ["a story"]


def test_the_examples_in_the_manual_run(empty_url, tmp_path, monkeypatch):
    monkeypatch.setenv("PGMEMORY_URL", empty_url)
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/integrations/metagpt.md").read_text(), re.DOTALL
    )
    names = {"__name__": "manual"}
    for block in blocks:
        exec(block, names)
    with names["store"] as store:
        assert store.count() > 0
