from concurrent.futures import ThreadPoolExecutor

import pydantic
import pytest

from pgmemory import Conflict, InvalidInput, NotFound
from pgmemory.transfer import export, import_files


class Plan(pydantic.BaseModel):
    goal: str


def test_every_save_is_a_version(store):
    contexts = store.contexts
    assert contexts.save("plan", {"z": 1, "goal": "hotel"}, expected_version=0).version == 1
    assert contexts.save("plan", Plan(goal="flight")).version == 2
    assert contexts.load("plan", Plan).value == Plan(goal="flight")
    assert list(contexts.load("plan", version=1).value) == ["z", "goal"]
    assert [saved.value["goal"] for saved in contexts.history("plan")] == ["hotel", "flight"]
    assert (contexts.delete("plan"), contexts.delete("plan"), contexts.history("plan")) == (True, False, [])


def test_a_context_belongs_to_its_user(store):
    store.contexts.save("plan", "ana's", user_id="ana")
    assert store.contexts.load("plan", user_id="ana").value == "ana's"
    for someone_else in (store.for_user("bo"), store):
        with pytest.raises(NotFound):
            someone_else.contexts.load("plan")


@pytest.mark.parametrize("stale", [0, 2])
def test_a_stale_version_is_a_conflict(store, stale):
    store.contexts.save("plan", 1)
    with pytest.raises(Conflict, match=f"at version 1, not {stale}"):
        store.contexts.save("plan", 2, expected_version=stale)


def test_racing_savers_lose_no_change(store):
    store.contexts.save("counter", 0)

    def increment(_):
        while True:
            loaded = store.contexts.load("counter")
            try:
                return store.contexts.save("counter", loaded.value + 1, expected_version=loaded.version)
            except Conflict:
                continue

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(increment, range(30)))
        versions = pool.map(lambda n: store.contexts.save("log", n).version, range(30))
        assert sorted(versions) == list(range(1, 31))
    assert store.contexts.load("counter").value == 30


def test_loading_as_the_wrong_class_is_explained(store):
    store.contexts.save("plan", {"aim": "hotel"})
    with pytest.raises(InvalidInput, match=r"not a Plan \(goal"):
        store.contexts.load("plan", Plan)


def test_each_agent_has_its_own_beside_the_shared_one(store, tmp_path):
    for agent_id in (None, "planner", "writer"):
        assert store.contexts.save("work", agent_id or "shared", agent_id=agent_id).version == 1
    assert store.contexts.delete("work", agent_id="writer")
    export(store, tmp_path / "out")
    import_files(copy := store.with_namespace(store.namespace + "2"), tmp_path / "out")
    assert [copy.contexts.load("work", agent_id=each).value for each in (None, "planner")] == [
        "shared",
        "planner",
    ]
    assert copy.contexts.history("work", agent_id="writer") == []
