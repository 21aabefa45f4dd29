"""Which words a text is found by, with no embedder, whatever the database's locale."""

import random

import psycopg
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import pgmemory
from tests.support import contents

FOUND = [
    ("我喜欢机器学习算法", "机器学习"),
    ("我养了一只猫", "猫"),
    ("東京でラーメンを食べた", "ラーメン"),
    ("학교에 갑니다", "학교"),
    ("ฉันชอบภาษาไทย", "ภาษา"),
    ("用Python写的", "python"),
    ("É", "é"),
    ("Un CAFÉ noir", "cafe"),
    ("a naive idea", "naïve"),
    ("Zoe\u0308", "ZOË"),
    ("Große Straße", "STRASSE"),
    ("Łódź", "lodz"),
    ("ПРИВЕТ, Ёжик", "ежик"),
    ("ΟΔΌΣ", "οδος"),
    ("Ｆｕｌｌ ｗｉｄｔｈ", "width"),
    ("“quoted”—dashed😀smiled", "dashed"),
    ("see /srv/app/main.py:12", "main.py"),
    ("C:\\Users\\ana\\notes.txt", "notes"),
    ("write to bob@acme.com", "acme"),
    ("https://example.org/docs/install?lang=en", "install"),
    ("call get_user_name()", "user"),
    ("call getUserName()", "name"),
    ("call getUserName()", "getusername"),
    ("the HTTPServer class", "server"),
    ("my e-mail", "email"),
    ("a <secret plan> here", "secret"),
    ("we were running", "runs"),
]


@pytest.fixture
def store(url, namespace):
    with pgmemory.connect(url, namespace=namespace, embedder=None) as store:
        yield store


def lexemes(db, text, language="english"):
    return db.execute("SELECT tsvector_to_array(pgmemory.lexemes(%s, %s))", (text, language)).fetchone()[0]


@pytest.mark.parametrize(("text", "query"), FOUND)
def test_a_word_is_found(store, text, query):
    store.thread("a").add(text)
    store.thread("b").add("something else")
    assert contents(store.search(query)) == [text]


def test_words_are_the_same_where_the_locale_is_c(db, new_database):
    c_url = new_database("TEMPLATE template0 ENCODING 'UTF8' LOCALE_PROVIDER libc LOCALE 'C'")
    pgmemory.connect(c_url, embedder=None).close()
    with psycopg.connect(c_url) as c_db:
        for text in (text for pair in FOUND for text in pair):
            assert lexemes(c_db, text) == lexemes(db, text)


@pytest.mark.parametrize(
    ("wanted", "other", "query"),
    [
        ("10.0.0.1", "10.1.0.0", "10.0.0.1"),
        ("机器学习", "学器习机", "机器学习"),
        ("user_id", "id of a user", "user_id"),
    ],
)
def test_a_whole_compound_outranks_its_parts(store, wanted, other, query):
    store.thread("a").add(wanted)
    store.thread("b").add(other)
    assert contents(store.search(query)) == [wanted, other]


@pytest.mark.parametrize(
    ("language", "one", "another"),
    [
        ("french", "mangée", "manger"),
        ("spanish", "información", "informaciones"),
        ("russian", "КРАСИВЫЙ", "красивая"),
    ],
)
def test_folding_accents_keeps_a_languages_stems(db, language, one, another):
    assert set(lexemes(db, one, language)) & set(lexemes(db, another, language))


def characters(first, last, count=120_000):
    return "".join(map(chr, random.Random(0).choices(range(first, last), k=count)))


HUGE = {
    "distinct words": lambda: " ".join(f"w{n}" for n in range(140_000)),
    "one word": lambda: "x" * 200_000,
    "one accented word": lambda: "ж" * 200_000,
    "base64": lambda: characters(ord("A"), ord("z")),
    "han": lambda: characters(0x4E00, 0x9FFF),
    "rare han": lambda: characters(0x20000, 0x2A000),
    "combining marks": lambda: characters(0x1DC0, 0x1DFF),
    "ligatures": lambda: "ﷺ" * 100_000,
    "anything": lambda: characters(1, 0xD7FF),
}


@pytest.mark.parametrize("kind", HUGE)
def test_a_huge_text_is_stored_whole_and_quietly(store, db, kind):
    text = "needle " + HUGE[kind]()
    notices = []
    db.add_notice_handler(notices.append)
    store.using(db).thread("t").add(text)
    assert contents(store.search("needle")) == contents(store.search(text)) == [text]
    assert notices == []


@pytest.mark.parametrize("kind", ["distinct words", "base64", "han"])
def test_a_word_is_found_anywhere_in_a_huge_text(store, kind):
    store.thread("t").add(HUGE[kind]() + " outside")
    assert store.search("outside")[0].why.keyword > 0


@pytest.mark.parametrize("place", [59_695, 59_995, 119_695])
def test_a_word_across_two_blocks_is_found(db, place):
    assert "zebrafish" in lexemes(db, " " * place + "zebrafish" + " " * 70_000)


@pytest.mark.parametrize(
    ("wanted", "others", "query"),
    [
        ("Send it to IT", ["Send it to HR", "SEND IT TO ME NOW"], "IT"),
        ("The WHO says so", ["Who says so?"], "what about the WHO?"),
        ("I write C#.", ["I write C++", "I write C"], "c#"),
        ("I write C++17", ["I write C#", "I write C"], "C++"),
        ("我的猫很胖", ["我的车是红的"], "我的猫是什么"),
        ("أرسلت إيصال", ["شكرا"], "ايصال"),
        ("كتاب علي", ["شكرا"], "علی"),
        ("کتـاب", ["شكرا"], "كتاب"),
        ("مدرسة", ["شكرا"], "مدرسه"),
        ("می\u200cخواهم", ["شكرا"], "میخواهم"),
        ("کد ۴۷۱۱", ["شكرا"], "4711"),
    ],
)
def test_short_names_and_variants_of_letters(store, wanted, others, query):
    for text in (wanted, *others):
        store.thread().add(text)
    assert contents(hit for hit in store.search(query) if hit.why.keyword) == [wanted]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("what is (this zebra", True),
        ("rm -zebra", True),
        ("!zebra & | <-> :* ' \\ \" %s", True),
        ("zebra\x00\ud800", True),
        pytest.param("padding " * 10_000 + "zebra", True, id="long"),
        ("-" * 40, False),
        ("the of and", False),
        ("", False),
    ],
)
def test_a_query_is_only_words(store, query, found):
    store.thread("t").add("zebra")
    assert contents(store.search(query)) == ["zebra"] * found


@settings(max_examples=100, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.text(st.characters(exclude_categories=["Cs"], min_codepoint=1)))
def test_any_text_that_has_a_word_finds_itself(store, db, text):
    thread = store.thread()
    thread.add(text, sent_from=text[:20] or None)
    assert contents(thread.search(text)) == [text] * bool(lexemes(db, text))
