from datetime import UTC, datetime

import pytest

from pgmemory import InvalidInput
from tests.support import contents
from tests.transfer.support import records, said, sample, transcripts

CLEAN = sample("chat.csv")
BODY = CLEAN.partition("\n")[2]


def test_rows_are_sorted_into_threads(load, store):
    load(CLEAN)
    assert said(store.thread("t1")) == [
        ("user", "A café, please"),
        ("assistant", 'Two lines:\n  "milk" or none?'),
        ("user", ""),
        ("user", "None"),
    ]
    assert contents(store.thread("t2").messages()) == ["yes", "yes"]


def separated_by(separator):
    return CLEAN.replace(", ", "\0").replace(",", separator).replace("\0", ", ")


SAVED_AS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 with no bom": CLEAN.encode("utf-16-le"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + separated_by(";"),
    "tabs": separated_by("\t"),
    "spaces": separated_by(", "),
    "title": "Chat\nMessage,Support log\n,,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\nt2", "\n\n,,,\n  \nt2"),
    "headings": "Conversation ID ,Sent At (UTC),AUTHOR,Message\n" + BODY,
    "roles": CLEAN.replace(",user,", ",Human,").replace(",assistant,", ",AI,"),
    "day first": CLEAN.replace("2024-05-06", "6/5/2024").replace("2024-05-26", "26/5/2024"),
    "month first": CLEAN.replace("2024-05-06", "5/6/24").replace("2024-05-26", "5/26/24"),
    "two pages": CLEAN.replace("\nt2", "\nthread,time,role,text\nt2"),
}


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_as_people_save_it_is_the_clean_one(load, store, other, saved):
    load(CLEAN)
    load(saved, other)
    assert records(other) == records(store)


@pytest.mark.parametrize(
    "written",
    [
        "2024-05-06T15:30:00Z",
        "2024-05-06 21:00+0530",
        "2024/05/06 15:30",
        "06.05.2024 15:30",
        "6 May 2024 3:30 PM",
        "Mon May 06 2024 16:30:00 GMT+0100 (Western European Summer Time)",
        "2024年5月6日 15:30",
        "1715009400",
        "1715009400000",
        "45418.645833333",
    ],
)
def test_a_time_is_read_in_its_usual_spellings(load, store, written):
    load(f"time,text\n{written},hi\n")
    assert store.messages()[0].created_at == datetime(2024, 5, 6, 15, 30, tzinfo=UTC)


def test_the_date_and_the_time_can_have_a_column_each_and_a_zone(load, store):
    load("Date,Time,Name,Text,Mood\n5/6/2024,9:30,Ana,hi,glad\n", date_order="dmy", timezone="Asia/Tokyo")
    [message] = store.messages()
    assert message.created_at == datetime(2024, 6, 5, 0, 30, tzinfo=UTC)
    assert (message.role, message.sent_from, message.metadata) == ("user", "Ana", {"Mood": "glad"})


def test_newest_first_is_turned_round_ties_too(load, store):
    load(
        "thread,time,text\na,2024-01-02,a3\nb,2024-01-02,b2\nb,2024-01-02,b1\na,2024-01-01,a2\na,2024-01-01,a1\n"
    )
    assert transcripts(store) == [["a1", "a2", "a3"], ["b1", "b2"]]


@pytest.mark.parametrize(
    ("content", "expected", "settled_by"),
    [
        ("time,text\n\n5/6/2024,hi\n", "line 3: .*--date-order", {"date_order": "mdy"}),
        ("time,text\n6 May 2024 9:00 CST,hi\n", "line 2: .*--timezone", {"timezone": "Asia/Shanghai"}),
        ("who,said\nana,hi\n", "line 1: .*--column content=", {"columns": {"content": "said"}}),
        ("role,type,said\nuser,text,hi\n", "line 1: .*--column content=", {"columns": {"content": "said"}}),
        ("text,body\nho,hi\n", "line 1: .*--column content=", {"columns": {"content": "body"}}),
        ("name,text\nJosé,hi\n".encode("cp1252"), "line 2: .*--encoding", {"encoding": "cp1252"}),
        ('name\ttext\n"Al\thi\n', "line 2: .*--literal-quotes", {"literal_quotes": True}),
        ("thread,text\na,one, two\nb,hi\n", "line 2: .*--skip-invalid", {"skip_invalid": True}),
    ],
)
def test_what_is_ambiguous_names_the_line_and_the_flag(load, store, content, expected, settled_by):
    with pytest.raises(InvalidInput, match=f"file1, {expected}"):
        load(content)
    assert store.count() == 0
    load(content, **settled_by)
    assert transcripts(store) == [["hi"]]


@pytest.mark.parametrize("written", ["9:30", "May 6", "soon", "5/26/2024"])
def test_a_time_is_never_guessed(load, written):
    with pytest.raises(InvalidInput, match=f"line 3: '{written}'"):
        load(f"time,text\n26/5/2024,a\n{written},b\n")


def test_a_bad_row_takes_its_whole_thread_with_it(load, store):
    done = load("Log\nthread,time,text\na,2024-01-01,1\nb,2024-01-01,2\na,soon,3\n", skip_invalid=True)
    assert transcripts(store) == [["2"]]
    assert done["skipped"] == {"invalid records": 1, "lines above the header": 1}


def test_logs_that_overlap_merge_and_a_later_yes_is_new(load, store):
    load("thread,time,text\na,2024-01-01,hi\na,2024-01-02,yes\n")
    load("thread,time,text\na,2024-01-02,yes\na,2024-01-03,yes\n")
    assert transcripts(store) == [["hi", "yes", "yes"]]


def test_a_thread_that_several_users_wrote_in_belongs_to_none(load, store):
    load("thread,user_id,text\na,ana,1\na,bo,2\na,,3\nb,bo,4\n")
    assert [message.user_id for message in store.thread("a").messages()] == ["ana", "bo", None]
    assert [thread.id for thread in store.threads(user_id="bo")] == ["b"]


@pytest.mark.parametrize(
    ("separator", "column", "expected"),
    [
        (",", ["5", "-2", "0", "n/a", "#DIV/0!", "about 3"], [5, -2, 0, "n/a", "#DIV/0!", "about 3"]),
        (",", ["\uff11\uff12"], [12]),
        (",", ["1.234", "2"], [1.234, 2]),
        (",", ['"1,234.5"', "1e-05", "0.30000000000000004"], [1234.5, 0.00001, 0.30000000000000004]),
        (";", ["4,5", "1.234"], [4.5, 1234]),
        (";", ["1.234", "2"], ["1.234", "2"]),
        (",", ["007", "120"], ["007", "120"]),
        (",", ["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (",", ["+351210000000"], ["+351210000000"]),
        (",", ["12e34", "12"], ["12e34", "12"]),
    ],
)
def test_a_column_of_numbers_is_stored_as_numbers_and_one_of_ids_as_text(
    load, store, separator, column, expected
):
    load(f"text{separator}n\n" + "".join(f"hi{separator}{cell}\n" for cell in column))
    stored = [message.metadata["n"] for message in store.messages()]
    assert [(value, type(value)) for value in stored] == [(value, type(value)) for value in expected]


def test_one_column_settles_the_decimal_mark_of_another(load, store):
    load("text;tokens;cost\nhi;1.200;0,25\n")
    assert store.messages()[0].metadata == {"tokens": 1200, "cost": 0.25}
    assert store.count(metadata={"tokens": {"$gte": 200}}) == 1


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", "Sum,,,,6\n"),
        ("", ",,,Total:,6\n,,Average,,3\n"),
        ("", ",Total,,,6\n"),
        ("", ",,,,6\n"),
        ("", "Razem,,,,6\n"),
        ("", "Total\n"),
        ("", "Total,,,2,6\n"),
        (",(UTC),,,[ms]\n", ""),
        (",,,,per call\n", ""),
        ("text,yyyy-mm-dd,text,text,ms\n", ""),
    ],
)
def test_a_row_of_totals_or_units_is_no_message(load, store, above, below):
    done = load(
        f"thread,time,role,text,took\n{above}t,2024-05-06,user,a,4\nt,2024-05-06,assistant,b,2\n{below}"
    )
    assert [(m.thread_id, m.content, m.metadata["took"]) for m in store.messages()] == [
        ("t", "a", 4),
        ("t", "b", 2),
    ]
    assert done["skipped"] == {"rows of totals or units": (above + below).count("\n")}


@pytest.mark.parametrize(
    "table",
    [
        "text\n(laughs)\n42\nTotal\n",
        "author,text,n\nAna,(laughs),1\nSum,42,2\nAna,Total,3\n",
        "author,text,stars\nAna,Good,1\nBo,Fair,2\nAna,,3\n",
    ],
)
def test_a_message_that_looks_like_totals_or_units_is_kept(load, table):
    assert load(table)["messages"] == 3


@pytest.mark.parametrize("heading", ["author", "role"])
def test_two_speakers_of_one_role_stay_two(load, store, heading):
    load(f"{heading},text\nMe,a\nYou,b\nBot,c\n")
    speakers = [(m.role, m.sent_from) for m in store.messages()]
    assert speakers == [("user", "Me"), ("user", "You"), ("assistant", None)]


@pytest.mark.parametrize("written", ["2024", "202405", "12.5"])
def test_a_year_or_a_count_is_not_unix_time(load, store, written):
    with pytest.raises(InvalidInput, match=f"line 2: '{written}' is a year or a count.*--column date="):
        load(f"date,text\n{written},hi\n")
    load(f"date,text\n{written},hi\n", columns={"date": ""})
    assert store.messages()[0].metadata == {"date": float(written)}


@pytest.mark.parametrize(
    "headings",
    [
        "question,answer",
        "Prompt,Response",
        "user_message,bot_response",
        "message,reply",
        "user,assistant",
        "Input,Output",
    ],
)
def test_a_row_with_a_question_and_its_answer_gives_two_messages(load, store, headings):
    table = f"id,session,user_id,{headings},rating\n1,s,ana,Open?,At nine,5\n2,s,ana,Thanks,,\n"
    assert [load(table)["messages"] for _ in range(2)] == [3, 0]
    assert [(m.id, m.role, m.content, m.user_id, m.metadata) for m in store.messages()] == [
        ("1", "user", "Open?", "ana", {"rating": 5}),
        ("1.1", "assistant", "At nine", "ana", {"rating": 5}),
        ("2", "user", "Thanks", "ana", {}),
    ]


@pytest.mark.parametrize(
    ("table", "columns", "texts"),
    [
        ("text,reply\nHello,12\n", None, ["Hello"]),
        ("role,text,response\nuser,Hello,ok\n", None, ["Hello"]),
        ("message,response\nHello,ok\n", {"answer": ""}, ["Hello"]),
        ("question,answer\n1+1,2\n", None, ["1+1", "2"]),
        ("Frage,Antwort\nWann?,Bald\n", {"question": "Frage", "answer": "Antwort"}, ["Wann?", "Bald"]),
    ],
)
def test_only_an_answer_is_taken_for_one(load, store, table, columns, texts):
    load(table, columns=columns)
    assert [message.content for message in store.messages()] == texts


def test_two_columns_that_could_be_the_question_and_a_table_of_settings_are_refused(load):
    with pytest.raises(InvalidInput, match="--column question=instruction"):
        load("instruction,input,output\nAdd,1 and 1,2\n")
    with pytest.raises(InvalidInput, match="--format csv"):
        load("name,value\ntimeout,30\n")


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_rows_in_the_hour_that_repeats_keep_their_order(load, store, step):
    clocks = ["01:55", "02:10", "02:50", "02:05", "02:20", "02:55", "03:05"]
    rows = [f"2024-10-27 {clock},{n}\n" for n, clock in enumerate(clocks)]
    load("time,text\n" + "".join(rows[::step]), timezone="Europe/Vienna")
    assert [(m.content, f"{m.created_at:%H:%M}") for m in store.threads()[0].messages()] == list(
        zip("0123456", ["23:55", "00:10", "00:50", "01:05", "01:20", "01:55", "02:05"], strict=True)
    )
