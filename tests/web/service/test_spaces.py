import pytest

SAID = {"messages": [{"content": "kiwi"}]}


@pytest.fixture(autouse=True)
def spaces(store):
    for name in "handbook", "a, é", "board":
        store.space(name).facts.remember(f"kiwi {name}")
    store.facts.remember("kiwi general")


def recalled(send):
    return sorted(fact["content"] for fact in send("POST", "/recall", {"query": "kiwi"})["facts"])


def test_a_backend_that_names_nobody_is_refused_unless_its_key_is_shared(store, as_, new_key):
    for method, path, body in ("POST", "/threads/t/messages", SAID), ("GET", "/facts", None):
        assert "--shared" in as_(new_key())(method, path, body, 403)["detail"]
    assert store.count() == 0
    assert recalled(as_(new_key(shared=True))) == ["kiwi general"]


def test_a_backend_names_the_spaces_to_read(as_, new_key):
    spaces = {"X-Spaces": "handbook, a%2C%20%C3%A9"}
    for user in "ana", None:
        assert recalled(as_(new_key(), user, spaces)) == ["kiwi a, é", "kiwi handbook"]
    as_(new_key(), None, spaces)("POST", "/threads/t/messages", SAID, 403)


def test_a_request_names_the_users_zone(store, as_, new_key):
    west = as_(new_key(), "ana", {"X-Timezone": "America/Los_Angeles"})
    store.for_user("ana").thread("t").add("The dentist", created_at="2024-05-09T01:00Z")
    assert "- 2024-05-08 user" in west("POST", "/recall", {"query": "dentist"})["text"]
    refusal = as_(new_key(), "ana", {"X-Timezone": "Mars"})("POST", "/recall", {"query": "dentist"}, 422)
    assert "X-Timezone" in str(refusal)


def test_a_backend_acts_in_a_space(store, as_, new_key):
    apollo = {"X-Space-Id": "apollo"}
    [said] = as_(new_key(), "ana", apollo)("POST", "/threads/t/messages", SAID)["messages"]
    assert (said["user_id"], said["space_id"]) == ("ana", "apollo")
    as_(new_key(), "bo", apollo)("DELETE", f"/threads/t/messages/{said['id']}", None, 422)
    as_(new_key(), "ana", apollo)("POST", "/erase", None, 422)
    assert as_(new_key(), None, apollo)("POST", "/erase")["messages"] == 1


def test_a_users_key_reads_the_spaces_that_it_was_made_with(as_, cli):
    key = cli("keys", "create", "--user", "ana", "--space", "handbook").stdout.strip()
    assert recalled(as_(key)) == ["kiwi handbook"]
    for header in "X-Spaces", "X-Space-Id":
        as_(key, None, {header: "board"})("POST", "/recall", {"query": "kiwi"}, 403)
    as_(key, None, {"X-Space-Id": "handbook"})("POST", "/facts", {"content": "Refunds take a day"}, 403)
