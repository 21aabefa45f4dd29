import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pgmemory.embedders import OnnxEmbedder, hub, onnx
from pgmemory.embedders.resolve import resolve
from pgmemory.embedders.tokenizer import Tokenizer
from pgmemory.errors import EmbeddingError, InvalidInput


@pytest.fixture(scope="module")
def default():
    return resolve("default")


@pytest.fixture(scope="module")
def files():
    return hub.fetch(onnx.DEFAULT_MODEL)


@pytest.fixture
def folder(files, tmp_path):
    (tmp_path / "tokenizer.json").symlink_to(files / "tokenizer.json")
    (tmp_path / "model.onnx").symlink_to(files / "onnx/model.onnx")
    return tmp_path


def distance(encoder, first, second):
    one, other = encoder.encode([first, second])
    return 1 - one[0] @ other[0]


def run(code, **env):
    code = "import os, sys\nfrom pgmemory.embedders import OnnxEmbedder\n" + code
    inherited = {key: value for key, value in os.environ.items() if "TELEMETRY" not in key}
    return subprocess.run(
        [sys.executable, "-c", code], env=inherited | env, capture_output=True, text=True, timeout=120
    )


def test_a_paraphrase_is_near_and_another_task_is_far(default):
    assert default.dimensions() == 384
    assert distance(default, "Write a cli snake game", "Write a game of cli snake") < 0.05
    assert distance(default, "Write a cli snake game", "Write a 2048 web game") > 0.5


def test_a_vector_does_not_depend_on_its_batch_or_thread(default):
    texts = ["A word more. " * count for count in (9, 1, 30, 4, 2, 7, 20, 3, 5, 6)]
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(default.encode_query, texts))
    np.testing.assert_allclose(np.vstack(default.encode(texts)), alone, atol=1e-5)


def test_the_end_of_a_long_text_is_found_by_its_chunk(default):
    text = "The quarterly budget was approved. " * 90 + "Penguins nest on the Antarctic ice in winter. " * 12
    similarity = default.encode([text])[0] @ default.encode_query("Where do penguins nest?")
    assert similarity.argmax() == len(similarity) - 1


@pytest.mark.parametrize("text", ["Plain words here. " * 300, "{}[];" * 500, "9f3a-" * 500, "中文。" * 500])
def test_chunks_fit_the_model_and_lose_nothing(default, files, text):
    chunks = default.embedder.split(text)
    assert "".join(chunks) == text
    assert 128 < max(map(len, map(Tokenizer(files / "tokenizer.json").ids, chunks))) <= 254


def test_unreadable_text_gets_no_vector_and_one_warning(default, caplog, monkeypatch):
    monkeypatch.setattr(onnx, "_warned", set())
    texts = [
        "请帮我预订酒店",
        "请帮我删除账户",
        "我的中文",
        "はい",
        "สวัสดีครับ",
        "Удали аккаунт",
        "👍",
        "请帮我预订 hotel",
    ]
    assert [default.encode([text])[0].shape for text in texts] == [(0, 0)] * len(texts)
    assert default.encode_query(texts[0]) is None
    assert ["multilingual" in record.getMessage() for record in caplog.records] == [True]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("请帮我预订酒店", "请帮我删除账户"),
        ("张伟", "李娜"),
        ("はい", "いいえ"),
        ("สวัสดี", "ลาก่อน"),
        ("😀", "😡"),
        ("a" * 120, "b" * 120),
    ],
)
def test_english_that_differs_only_in_an_unreadable_part_is_not_a_near_duplicate(default, first, second):
    start = "The customer wrote back to us this morning and said "
    assert distance(default, start + first, start + second) > 0.1
    assert distance(default, start + first, start + first) < 1e-5


@pytest.mark.parametrize("text", ["Book a hotel🎉🎉🎉🎉", "Book a hotel for 田中太郎", "Book a hôtel \ud800"])
def test_english_with_an_emoji_or_a_foreign_name_keeps_its_meaning(default, text):
    assert distance(default, text, "Book a hotel") < 0.2


def test_a_folder_holds_the_same_model_as_the_hub(default, folder):
    assert resolve(folder).name == resolve(str(folder)).name
    np.testing.assert_allclose(
        resolve(folder).encode_query("Hello"), default.encode_query("Hello"), atol=1e-6
    )


@pytest.mark.parametrize("config", [{"pooling_mode_cls_token": True}, {"pooling_mode": "cls"}])
def test_a_models_own_pooling_and_length_are_used(default, folder, config):
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps(config))
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 8}')
    vector = OnnxEmbedder(folder).embed_query("one two three four five six seven")
    kept = "one two three four five six"
    np.testing.assert_allclose(vector, OnnxEmbedder(pooling="cls").embed_query(kept), atol=1e-6)
    assert vector @ default.encode_query(kept) < 0.9


def test_prefixes_go_before_queries_and_documents(default):
    embedder = OnnxEmbedder(query_prefix="query: ", document_prefix="passage: ")
    np.testing.assert_allclose(embedder.embed_query("cats"), default.encode_query("query: cats"), atol=1e-6)
    np.testing.assert_allclose(embedder.embed(["cats"])[0], default.encode_query("passage: cats"), atol=1e-6)
    assert embedder.name != default.name


def test_a_damaged_model_is_a_clear_error(folder):
    (folder / "model.onnx").unlink()
    (folder / "model.onnx").write_text("not a model")
    with pytest.raises(EmbeddingError, match="could not be loaded"):
        OnnxEmbedder(folder).embed(["Hello"])


@pytest.mark.parametrize("options", [{"pooling": "sum"}, {"max_length": 0}, {"query_prefix": None}])
def test_bad_options_are_refused(options):
    with pytest.raises(InvalidInput):
        OnnxEmbedder(**options)


def test_offline_with_nothing_cached_says_what_to_do(tmp_path):
    result = run("OnnxEmbedder().embed(['Hi'])", HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    last = result.stderr.splitlines()[-1]
    assert "EmbeddingError" in last
    assert "PGMEMORY_EMBEDDER" in last


@pytest.mark.usefixtures("files")
def test_a_cached_model_loads_once_with_no_network_and_leaves_the_environment_alone():
    result = run("""
from concurrent.futures import ThreadPoolExecutor
from pgmemory.embedders import runtime
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
opened, open_session = [], runtime._open_session
runtime._open_session = lambda graph: opened.append(graph) or open_session(graph)
with ThreadPoolExecutor(4) as pool:
    list(pool.map(lambda text: OnnxEmbedder().embed([text]), "abcd"))
print(len(opened), [key for key in os.environ if "TELEMETRY" in key])
""")
    assert (result.returncode, result.stdout) == (0, "1 []\n"), result.stderr


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.usefixtures("files")
def test_a_forked_child_embeds_and_exits():
    result = run("""
import signal
embedder = OnnxEmbedder()
text = "Hello there. " * 8000
embedder.split(text)
before = embedder.embed_query(text)
if os.fork() == 0:
    signal.alarm(60)
    embedder.split(text)
    sys.exit(0 if embedder.embed_query(text) @ before > 0.9999 else 1)
print(os.wait()[1])
""")
    assert result.stdout == "0\n", result.stderr
