"""A prompt's text as token ids, by the `tokenizers` package."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from luci_interp.core import InputError, Model
from luci_interp.golden.output.saving import PathLike

_FILE = "tokenizer.json"


class Tokenizer:
    def __init__(self, given: PathLike | None, models: Sequence[Model]) -> None:
        """`given` is the file or its folder. By default it lies beside one of the models."""
        self.path = _path_of(given, models)
        try:
            import tokenizers
        except ImportError:
            raise InputError(
                "--prompt needs luci-interp's `tokenizers` extra: install it"
            ) from None
        try:
            settings = json.loads(self.path.read_bytes()) | {"padding": None, "truncation": None}
            loaded: Any = tokenizers.Tokenizer.from_str(json.dumps(settings))
            # From version 1 on, only a compiled one encodes. transformers needs an older version.
            self._tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded
        except OSError as error:
            raise InputError(f"{self.path}: cannot be read: {error.strerror}") from error
        # The package raises no narrower kind.
        except Exception as error:
            raise InputError(f"{self.path}: is not a {_FILE}: {error}") from error

    def ids(self, prompt: str) -> list[int]:
        try:
            ids: list[int] = self._tokenizer.encode(prompt).ids
        except Exception as error:
            raise InputError(f"{self.path}: cannot encode the prompt: {error}") from error
        if not ids:
            raise InputError("the prompt has no tokens")
        return ids

    def text(self, token: int) -> str:
        return str(self._tokenizer.decode([token], skip_special_tokens=False))


def _path_of(given: PathLike | None, models: Sequence[Model]) -> Path:
    if given is not None:
        return Path(given, _FILE) if Path(given).is_dir() else Path(given)
    beside = (each.origin.with_name(_FILE) for each in models if isinstance(each.origin, Path))
    found = next((path for path in beside if path.is_file()), None)
    if found is None:
        raise InputError(f"--prompt needs --tokenizer, as there is no {_FILE} beside the model")
    return found
