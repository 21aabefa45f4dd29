"""Sample files, and ways to look at what an import stored."""

import io
import json
import zipfile
from pathlib import Path

from pgmemory.transfer import export

FILES = Path(__file__).parent / "files"
SAMPLES = sorted(path.name for path in FILES.iterdir())


def sample(name):
    return (FILES / name).read_text(encoding="utf-8")


def chat(*texts, **beside):
    """An OpenAI conversation in which the user and the assistant take turns."""
    roles = ("user", "assistant")
    return {"messages": [{"role": roles[i % 2], "content": text} for i, text in enumerate(texts)], **beside}


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def said(thread):
    return [(message.role, message.content) for message in thread.messages()]


def transcripts(store):
    return sorted([message.content for message in thread.messages()] for thread in store.threads())


def exported(store, **options):
    out = io.StringIO()
    export(store, out, **options)
    return out.getvalue()


def records(store, **options):
    """Everything in the namespace: its export, less the header."""
    return [json.loads(line) for line in exported(store, **options).splitlines()[1:]]


def timeless(store):
    """For formats without times, whose messages get the time of the import."""
    return [{k: v for k, v in record.items() if not k.endswith("_at")} for record in records(store)]
