"""Measure search on a LoCoMo file, on a throwaway embedded server, and print Markdown tables."""

import argparse
import tempfile
from pathlib import Path

import pgmemory
from benchmarks.recall import ingredients, locomo, scaling
from benchmarks.recall.measure import RememberingEmbedder
from pgmemory.embedded import EmbeddedServer

TABLES = {"recall": ingredients.run, "scaling": scaling.run}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recall", description=__doc__)
    parser.add_argument("path", type=Path, help="locomo10.json from github.com/snap-research/locomo")
    parser.add_argument("--first", type=int, metavar="N", help="use only the first N conversations")
    parser.add_argument("--only", choices=TABLES, help="measure one of the two")
    parser.add_argument("--cache", type=Path, help="a file that keeps the messages' vectors between runs")
    arguments = parser.parse_args()
    try:
        conversations = locomo.read(arguments.path)[: arguments.first]
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot read {arguments.path} as a LoCoMo file: {error!r}")
    questions = sum(len(conversation.questions) for conversation in conversations)
    print(f"{len(conversations)} conversations, {questions} questions")

    for name in [arguments.only] if arguments.only else TABLES:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder).chmod(0o711)  # Under root, the server runs as another account.
            embedder = RememberingEmbedder(arguments.cache or Path(folder, "vectors"))
            server = EmbeddedServer(Path(folder, "server"))
            try:
                with pgmemory.connect(server.start(), embedder=embedder) as store:
                    TABLES[name](store, conversations)
            finally:
                server.stop()


if __name__ == "__main__":
    main()
