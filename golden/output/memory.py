"""Say what the memory was wanted for, should it run out."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def holding(what: str, advice: str) -> Iterator[None]:
    """The error stays a `MemoryError`, so that nothing takes it for a model that cannot run."""
    try:
        yield
    except MemoryError as error:
        error.add_note(f"while holding {what}: try {advice}")
        raise


def shortage(error: MemoryError) -> str:
    usual = "while holding the model and a sample: try a smaller batch, or a smaller --shape"
    return f"ran out of memory {getattr(error, '__notes__', [usual])[0]}"
