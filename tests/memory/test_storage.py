import asyncio
import os

import pytest

import pgmemory
from pgmemory import InvalidInput, LongTermMemory, MemoryStorage, Message, UserRequirement
from tests.support import TableEmbedder, WordEmbedder, contents, finish, start_python, wait_until


def opened(store, **options):
    storage = MemoryStorage(store=store, **options)
    storage.recover_memory("pm")
    return storage


def similar(storage, text, **options):
    return contents(asyncio.run(storage.search_similar(Message(text), **options)))


def news(memory, *texts):
    return contents(asyncio.run(memory.find_news([Message(text) for text in texts])))


def test_a_new_process_finds_a_paraphrase_and_not_another_idea(real_store):
    assert opened(real_store).add(Message("Write a cli snake game")) is True
    code = """
        import asyncio
        from pgmemory import MemoryStorage, Message
        storage = MemoryStorage()
        print(len(storage.recover_memory("pm")))
        for text in ("Write a game of cli snake", "Write a 2048 web game"):
            print([found.content for found in asyncio.run(storage.search_similar(Message(text)))])
    """
    env = os.environ | {"PGMEMORY_URL": real_store.url, "PGMEMORY_NAMESPACE": real_store.namespace}
    assert finish(start_python(code, env=env)).splitlines() == ["1", "['Write a cli snake game']", "[]"]


def test_use_before_recover_memory_is_a_clear_error(store):
    storage = MemoryStorage(store=store)
    assert (storage.is_initialized, storage.role_id) == (False, None)
    for use in (lambda: storage.add(Message("x")), lambda: similar(storage, "x"), storage.clean):
        with pytest.raises(InvalidInput, match=r"recover_memory\(role_id\)"):
            use()


def test_it_recovers_and_cleans_one_role(store):
    storage, message = opened(store), Message("x", user_id="ana")
    assert (storage.add(message), storage.add(message)) == (True, False)
    storage.persist()
    assert MemoryStorage(store=store).recover_memory("other") == []
    [recovered] = MemoryStorage(store=store).recover_memory("pm")
    assert (recovered, recovered.user_id) == (message, "ana")
    storage.clean()
    storage.clean()
    assert not storage.is_initialized
    assert storage.recover_memory("pm") == []


def test_the_store_leaves_its_messages_out(store):
    opened(store).add(Message("cats"))
    assert store.messages() == store.threads() == store.similar("cats") == store.search("cats") == []


def test_the_threshold_is_strict_and_k_is_honoured(store):
    model = TableEmbedder({"east": [1, 0], "near": [10, 1], "less near": [10, 3], "north": [0, 1]})
    storage = opened(store, embedding=model, threshold=1)
    for text in ("north", "less near", "near"):
        storage.add(Message(text))
    assert similar(storage, "east") == ["near", "less near"]
    assert similar(storage, "east", k=1) == ["near"]
    storage.threshold = 0
    assert similar(storage, "near") == ["near"]


def test_identical_text_matches_with_no_embedder(url, namespace):
    with pgmemory.connect(url, namespace=namespace, embedder=None) as store:
        storage = opened(store)
        storage.add(Message("cats"))
        assert (similar(storage, "cats"), similar(storage, "cats!")) == (["cats"], [])
        assert similar(opened(store, embedding=WordEmbedder()), "cats!") == ["cats"]


def test_messages_expire_after_mem_ttl(store):
    storage = opened(store, mem_ttl=0.05)
    storage.add(Message("cats"))
    wait_until(lambda: similar(storage, "cats") == [])
    assert storage.recover_memory("pm") == []


def test_documents_that_only_begin_alike_are_not_similar(real_store):
    opening = "This report was prepared for the board, and follows the usual template for such reports. " * 16
    cooking = opening + "Whisk the eggs with sugar, fold in the flour, and bake the cake until golden. " * 40
    engines = opening + "The turbine blades cracked under thermal stress, so the engine was grounded. " * 40
    storage = opened(real_store)
    storage.add(Message(cooking))
    assert similar(storage, engines) == []
    assert similar(storage, cooking + "Serve warm.") == [cooking]


@pytest.fixture
def long_term(real_store):
    memory = LongTermMemory(real_store.thread("t", user_id="ana"))
    memory.recover_memory("pm", watch=[UserRequirement])
    return memory


def test_long_term_memory_drops_what_an_earlier_thread_heard(long_term, real_store):
    long_term.add_batch([Message("Write a cli snake game"), Message("The tests pass", role="assistant")])
    later = LongTermMemory(real_store.thread("later"))
    assert news(later, "write a cli snake game.") == ["write a cli snake game."]
    [copy] = later.recover_memory("pm", watch=UserRequirement)
    assert (copy.content, copy.user_id) == ("Write a cli snake game", "ana")
    assert news(later, "write a cli snake game.", "The tests pass", "Write a 2048 web game") == [
        "The tests pass",
        "Write a 2048 web game",
    ]


@pytest.mark.parametrize(
    ("heard", "arrives"),
    [
        ("The meeting with the design team is at 3pm", "The meeting with the design team is at 4pm"),
        ("The meeting with the design team is at 3 am", "The meeting with the design team is at 3 pm"),
        ("Book three rooms at the hotel in New York", "Book four rooms at the hotel in New York"),
        ("The meeting is on Monday", "The meeting is on Tuesday"),
        ("Turn the kitchen light on", "Turn the kitchen light off"),
        ("Please deploy the new release to production", "Please don't deploy the new release to production"),
        ("Transfer the money from Alice to Bob", "Transfer the money from Bob to Alice"),
        ("请帮我预订酒店", "请帮我删除账户"),
        ("Buy the Tesla shares when the market opens", "Sell the Tesla shares when the market opens"),
        ("Take the pill before the evening meal", "Take the pill after the evening meal"),
        ("Bitte die Rechnung heute bezahlen", "Bitte die Rechnung heute nicht bezahlen"),
        ("move the red box onto the blue box", "move the blue box onto the red box"),
        ("Alert me when the price is > 100", "Alert me when the price is < 100"),
        ("Run git add", "Run git add ."),
        ("Run rm -rf /tmp/build", "Run rm -rf / tmp/build"),
        ("Use password aBc9xQ", "Use password AbC9Xq"),
        ("The limit is 10 Mb", "The limit is 10 MB"),
        ("Write a cli snake game", "Write a game of cli snake"),
        ("Buy a glass of wine", "Buy a wine glass"),
        ("if x:\n    a()\n    b()", "if x:\n    a()\nb()"),
    ],
)
def test_a_near_text_that_says_something_else_is_news(long_term, heard, arrives):
    long_term.add(Message(heard))
    assert news(long_term, heard, arrives) == [arrives]


def test_the_same_words_are_no_news_unless_their_structured_part_differs(long_term):
    long_term.add(Message("Write a cli snake game"))
    assert news(long_term, "Please write a CLI snake game!") == []
    structured = Message("Write a cli snake game", instruct_content={"language": "Go"})
    assert asyncio.run(long_term.find_news([structured])) == [structured]


def test_deleting_a_message_deletes_its_copy(long_term):
    messages = [Message(text) for text in ("cats", "taxes", "sailing")]
    long_term.add_batch(messages)
    long_term.delete(messages[0])
    assert long_term.delete_newest() == messages[2]
    assert news(long_term, "cats", "taxes", "sailing") == ["cats", "sailing"]
    long_term.clear()
    assert news(long_term, "taxes") == ["taxes"]


def test_one_role_serves_two_users_whose_ids_clash(store):
    ana, bo = (LongTermMemory(store.thread(name, user_id=name)) for name in ("ana", "bo"))
    for memory, text in ((ana, "cancel my order"), (bo, "where is it")):
        memory.recover_memory("shop", watch=[UserRequirement])
        memory.add(Message(text, id="1"))
        memory.add(Message(text, id="1"))
    assert news(bo, "cancel my order", "where is it") == ["cancel my order"]
    assert bo.recover_memory("shop") == [Message("where is it", id="1")]
    bo.delete_newest()
    assert [contents(each.recover_memory("shop")) for each in (ana, bo)] == [["cancel my order"], []]
