"""Saying how to install a package that pgmemory does not require."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(package: str, *, extra: str | None = None, install: str | None = None) -> Iterator[None]:
    """Around the imports of an optional package: a failed one raises an ImportError with the fix.

    Give the `extra` that brings the package, or else how to `install` it.
    """
    try:
        yield
    except ImportError as error:
        # Never `pip install pgmemory[...]`: that name on PyPI belongs to another project.
        fix = install or (
            f'run `pip install ".[{extra}]"` in a clone of pgmemory, '
            f'or `pip install "pgmemory[{extra}] @ git+REPOSITORY_URL"`'
        )
        raise ImportError(
            f"this needs {package}, which is missing or of another version ({error}); {fix}", name=error.name
        ) from error
