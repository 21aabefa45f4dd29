"""The tool's six commands. They answer in the words of the SDK's local tool, which the model expects."""

from collections.abc import Sequence
from typing import Any

from anthropic.lib.tools import ToolError

from pgmemory.integrations.anthropic.files import ROOT, Files, inside, is_folder, refusal
from pgmemory.models.message import Message


def view(files: Files, command: Any) -> str:
    given = _string(command, "path")
    if (entry := files.get(path := inside(given))) is not None and is_folder(entry):
        listed = [f"{_size(entry)}\t{given}"]
        for each in files.under(path):
            names = each.id.removeprefix(f"{path}/").split("/")
            if len(names) <= 2 and not any(name.startswith(".") for name in names):
                listed.append(f"{_size(each)}\t{each.id}{'/' * is_folder(each)}")
        heading = f"Here're the files and directories up to 2 levels deep in {given}, excluding hidden items:"
        return "\n".join([heading, *listed])
    lines, span = _read(files, given).split("\n"), getattr(command, "view_range", None)
    if span is not None and not (isinstance(span, list) and all(type(each) is int for each in span)):
        raise ToolError("view_range must be two whole numbers, as in [1, 20]")
    first, last = span if span and len(span) == 2 else (1, -1)
    shown = _numbered(lines, first, len(lines) if last == -1 else last)
    return f"Here's the content of {given} with line numbers:\n{shown}"


def create(files: Files, command: Any) -> str:
    given, text = _string(command, "path"), _string(command, "file_text")
    folders = files.missing_folders(path := inside(given))
    if files.get(path) is not None:
        raise refusal("already exists", given)
    files.change(dict.fromkeys(folders) | {path: text})
    return f"File created successfully at: {given}"


def str_replace(files: Files, command: Any) -> str:
    given, old, new = (_string(command, name) for name in ("path", "old_str", "new_str"))
    text = _read(files, given)
    if old not in text:
        raise ToolError(f"No replacement was performed, old_str `{old}` did not appear verbatim in {given}.")
    if text.count(old) > 1:
        found = ", ".join(map(str, _lines_with(text, old)))
        raise ToolError(
            f"No replacement was performed. Multiple occurrences of old_str `{old}` in lines: {found}. "
            "Please ensure it is unique"
        )
    line, text = _lines_with(text, old)[0], text.replace(old, new)
    files.change({inside(given): text})
    snippet = _numbered(text.split("\n"), line - 2, line + 2)
    return f"The memory file has been edited. Here is the snippet showing the change (with line numbers):\n{snippet}"


def insert(files: Files, command: Any) -> str:
    given, new, place = (
        _string(command, "path"),
        _string(command, "insert_text"),
        getattr(command, "insert_line", None),
    )
    lines = text.removesuffix("\n").split("\n") if (text := _read(files, given)) else []
    if type(place) is not int or not 0 <= place <= len(lines):
        raise ToolError(
            f"Invalid `insert_line` parameter: {place}. It should be within the range [0, {len(lines)}]."
        )
    text = "\n".join([*lines[:place], new.rstrip("\n"), *lines[place:]])
    files.change({inside(given): text.removesuffix("\n") + "\n"})
    return f"The file {given} has been edited."


def delete(files: Files, command: Any) -> str:
    given = _string(command, "path")
    if not (tree := _tree(files, given)):
        raise ToolError(f"The path {given} does not exist")
    files.change({}, tree)
    return f"Successfully deleted {given}"


def rename(files: Files, command: Any) -> str:
    old, new = _string(command, "old_path"), _string(command, "new_path")
    source, target = inside(old), inside(new)
    if not (tree := _tree(files, old)):
        raise refusal("no such file or directory", old)
    folders = files.missing_folders(target)
    if files.get(target) is not None:
        raise refusal("already exists", new)
    if target.startswith(f"{source}/"):
        raise refusal("a directory cannot move into itself", new)
    files.move(tree, source, target, folders)
    return f"Successfully renamed {old} to {new}"


def clear(files: Files, command: None) -> str:
    files.clear()
    return "All memory cleared"


def _string(command: Any, name: str) -> str:
    """The SDK does not check what the model sends."""
    if not isinstance(value := getattr(command, name, None), str):
        raise ToolError(f"This command needs `{name}`, as a string")
    return value


def _read(files: Files, given: str) -> str:
    if (entry := files.get(inside(given))) is None:
        raise ToolError(f"The path {given} does not exist. Please provide a valid path.")
    if is_folder(entry):
        raise refusal("not a regular file", given)
    return entry.content


def _tree(files: Files, given: str) -> list[Message]:
    """The entry and all that it holds."""
    if (path := inside(given)) == ROOT:
        raise ToolError(f"{ROOT} itself cannot be deleted or renamed")
    files.missing_folders(path)
    entry = files.get(path)
    return [] if entry is None else [entry, *(files.under(path) if is_folder(entry) else ())]


def _lines_with(text: str, part: str) -> list[int]:
    found: list[int] = []
    line, done = 1, 0
    at = text.find(part)
    while at >= 0 and len(found) < 1000:
        line, done = line + text.count("\n", done, at), at
        found.append(line)
        at = text.find(part, at + 1)
    return found


def _numbered(lines: Sequence[str], first: int, last: int) -> str:
    first = max(first, 1)
    return "\n".join(f"{number:6}\t{line}" for number, line in enumerate(lines[first - 1 : last], first))


def _size(entry: Message) -> str:
    size: float = 4096 if is_folder(entry) else len(entry.content.encode())
    unit = min(max(int(size).bit_length() - 1, 0) // 10, 2)
    size /= 1024**unit
    return f"{size:.{0 if size.is_integer() else 1}f}{'BKM'[unit]}"
