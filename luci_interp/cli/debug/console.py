"""The prompt: reading lines, completing them, and surviving whatever a command raises."""

import cmd
import difflib
import glob
import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, cast

import numpy as np

from luci_interp.core import InputError, LuciError
from luci_interp.golden.output.text import printable


class Console(cmd.Cmd):
    prompt = "(luci) "
    abbreviations: ClassVar[Mapping[str, str]] = {}

    @property
    def commands(self) -> list[str]:
        return [name.removeprefix("do_") for name in vars(type(self)) if name.startswith("do_")]

    def candidates(self, command: str, earlier: list[str], text: str) -> Iterable[str]:
        """What may follow a command and its earlier arguments."""
        return []

    def say(self, lines: Iterable[str]) -> None:
        for line in lines:
            print(printable(line), file=self.stdout, flush=True)

    def converse(self, commands: Sequence[str]) -> None:
        """Run the commands, then those of the standard input, until one says to stop."""
        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(errors="surrogateescape")
        if any(map(self._run_echoed, commands)) or sys.stdin is None:
            return
        if sys.stdin.isatty():
            self._interact(commands)
        else:
            any(self._run_echoed(line.rstrip("\r\n")) for line in sys.stdin)

    def _run_echoed(self, line: str) -> bool:
        self.say([f"{self.prompt}{line}".rstrip()])
        return self.onecmd(line)

    def _interact(self, history: Sequence[str]) -> None:
        # Windows has no readline.
        with suppress(ImportError):
            import readline

            # Tensors' names are full of the slashes and colons at which it would split words.
            readline.set_completer_delims(" ")
            readline.set_completer(cast(Any, self.complete))
            is_libedit = "libedit" in (readline.__doc__ or "")
            readline.parse_and_bind("bind ^I rl_complete" if is_libedit else "tab: complete")
            for line in history:
                readline.add_history(printable(line))
        while True:
            try:
                if self.onecmd(input(self.prompt)):
                    return
            except KeyboardInterrupt:
                self.say([""])
            except EOFError:
                self.say([""])
                return

    def resolve(self, word: str) -> str:
        """The command that a word stands for: itself, pdb's abbreviation, or a unique beginning."""
        word = self.abbreviations.get(word, word)
        matches = [name for name in self.commands if name.startswith(word)]
        if word in matches or len(matches) == 1:
            return word if word in matches else matches[0]
        close = matches or difflib.get_close_matches(word, self.commands, 1)
        hint = f"did you mean {' or '.join(close)}?" if close else "`help` lists them"
        raise InputError(f"there is no command '{word}'; {hint}")

    def onecmd(self, line: str) -> bool:
        line = line.strip() or self.lastcmd
        if not line or line.startswith("#"):
            return False
        word, *rest = ("help " + line[1:] if line[0] == "?" else line).split(maxsplit=1)
        try:
            with np.errstate(all="ignore"):
                command = self.resolve(word)
                # Repeated, `list` goes on instead of showing the same again.
                self.lastcmd = command if command == "list" else line
                return bool(getattr(self, f"do_{command}")("".join(rest)))
        except BrokenPipeError:
            raise
        except KeyboardInterrupt:
            cause: object = "interrupted"
        except (LuciError, OSError) as error:
            cause = error
        except Exception as error:
            if os.environ.get("LUCI_INTERP_TRACEBACK"):
                raise
            cause = f"a fault in luci-interp: {type(error).__name__}: {error}"
        self.say([f"*** {cause}"])
        return False

    def completenames(self, text: str, *ignored: Any) -> list[str]:
        return [f"{name} " for name in self.commands if name.startswith(text)]

    def completedefault(self, *arguments: Any) -> list[str]:
        text, line, start, _ = arguments
        word, *earlier = line[:start].split()
        with suppress(InputError):
            found = self.candidates(self.resolve(word), earlier, text)
            return sorted({each for each in found if each.startswith(text)})
        return []

    def complete_help(self, *arguments: Any) -> list[str]:
        return self.completedefault(*arguments)


def file_completions(text: str) -> Iterator[str]:
    for name in glob.glob(f"{glob.escape(text)}*"):  # noqa: PTH207
        yield printable(name) + ("/" if Path(name).is_dir() else "")
