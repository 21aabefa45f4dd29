"""Measure search and recall on public data sets, on a temporary server, and print Markdown tables."""

import argparse
import tempfile
from pathlib import Path

import pgmemory
from benchmarks.recall import (
    beam,
    caching,
    ingredients,
    languages,
    locomo,
    memdaily,
    memora,
    personabench,
    prefeval,
    reranking,
    scaling,
    workloads,
)
from benchmarks.recall.conversations import DataSets
from benchmarks.recall.measure import RememberingEmbedder
from pgmemory.embedders import OnnxEmbedder
from pgmemory.embedders.resolve import BUILT_IN

TABLES = {
    "workloads": workloads.run,
    "caching": caching.run,
    "ingredients": ingredients.run,
    "languages": languages.run,
    "scaling": scaling.run,
}


def read(paths: list[Path], first: int | None) -> DataSets:
    sets: DataSets = {}
    for path in paths:
        if path.is_file():
            sets.setdefault("LoCoMo", []).extend(locomo.read(path)[:first])
        elif (path / "conversations").is_dir():
            sets.setdefault("Memora", []).extend(memora.read(path))
        elif (path / "implicit_preference").is_dir():
            sets |= prefeval.read(path)
        elif (path / "private_data").is_dir():
            sets.setdefault("PersonaBench", []).extend(personabench.read(path))
        elif path.name == "messages_and_QAs":
            sets["MemDaily"] = memdaily.read(path)
        else:
            sets.setdefault("BEAM", []).extend(beam.read(path))
    return sets


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recall", description=__doc__)
    parser.add_argument("paths", type=Path, nargs="*", help="the data sets' folders, or locomo10.json")
    parser.add_argument("--first", type=int, metavar="N", help="use only LoCoMo's first N conversations")
    parser.add_argument("--table", choices=TABLES, default="workloads")
    parser.add_argument(
        "--reranker", type=Path, metavar="FOLDER", help="measure this ONNX cross-encoder instead"
    )
    parser.add_argument("--embedder", default="default", help="default, multilingual, or an ONNX model")
    parser.add_argument("--cache", type=Path, help="a file that keeps the messages' vectors between runs")
    arguments = parser.parse_args()
    try:
        sets = read(arguments.paths, arguments.first)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot read the data: {error!r}")
    if not sets and arguments.table != "languages":
        parser.error("name some data; docs/benchmarks/recall.md says where to get it")

    model = OnnxEmbedder(BUILT_IN.get(arguments.embedder, arguments.embedder))
    with tempfile.TemporaryDirectory() as folder:
        embedder = RememberingEmbedder(arguments.cache or Path(folder, "vectors"), model)
        with pgmemory.connect(temporary=True, embedder=embedder) as store:
            if arguments.reranker:
                reranking.run(store, sets, arguments.reranker)
            else:
                TABLES[arguments.table](store, sets)


if __name__ == "__main__":
    main()
