"""Pick the command, and turn every failure into one line and an exit status."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import NoReturn

from luci_interp.core import LuciError
from luci_interp.golden.output.memory import shortage
from luci_interp.golden.output.text import printable

COULD_NOT_RUN = 2
_INTERRUPTED = 130
_CLOSED_PIPE = 141

# Each module has `add_arguments(parser)` and `run(arguments)`. Only the one in use is imported.
COMMANDS = {
    "demo": ("demo", "verify a bundled pair of models, then find a fault planted in it"),
    "inspect": ("inspect", "list a model's inputs, outputs and operators, and what cannot run"),
    "run": ("run", "run a model"),
    "verify": ("verify", "check that a converted model computes what its source does"),
    "debug": ("debug", "step through a model, operator by operator"),
    "extract": ("extract", "cut nodes out of a model, as a model of their own"),
    "conformance": ("conformance", "report which operators and types a runtime gets right"),
    "eval-driver": ("one.eval_driver", "stand in for ONE's luci_eval_driver"),
    "eval-diff": ("one.eval_diff", "stand in for ONE's circle-eval-diff"),
    "record-minmax": ("one.record_minmax", "stand in for ONE's record-minmax"),
}
_NEED_A_CHILD = ("demo", "verify")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(COULD_NOT_RUN, f"error: {printable(message)} (see `{self.prog} --help`)\n")


def _parser(words: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="luci-interp",
        description="A reference interpreter for ONNX, circle and TFLite models.",
        epilog="Exit status: 0 pass, 1 fail, 2 could not run, 3 inconclusive.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('luci-interp')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (module_name, summary) in COMMANDS.items():
        # An abbreviated flag would stop working when a later release adds a similar one.
        command = commands.add_parser(name, help=summary, allow_abbrev=False)
        if name in words[:1]:
            module = importlib.import_module(f"{__package__}.{module_name}")
            command.description = module.__doc__
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def import_command(words: Sequence[str]) -> None:
    """Import ahead what `main` will. If that fails, `main` will say why."""
    with suppress(Exception):
        _parser(words)
        if words[0] in _NEED_A_CHILD:
            from luci_interp.golden.workers.isolation import fork_spare

            fork_spare()


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _run(words)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _CLOSED_PIPE
    except OSError as error:
        _discard_output()
        return _refuse(f"{error.filename or 'standard output'}: {error.strerror or error}")
    except MemoryError as error:
        return _refuse(shortage(error))
    except LuciError as error:
        return _refuse(error)
    except Exception as error:
        # Python's own exit status for this is 1, which would read as a verdict.
        if os.environ.get("LUCI_INTERP_TRACEBACK"):
            raise
        return _refuse(
            f"a fault in luci-interp: {type(error).__name__}: {error} "
            "(LUCI_INTERP_TRACEBACK=1 shows where)"
        )
    return status


def _run(words: Sequence[str]) -> int:
    try:
        arguments = _parser(words).parse_args(words)
        status: int = arguments.run(arguments)
    except Exception as error:
        # A library that is interrupted while it loads raises an error of its own.
        cause: BaseException | None = error
        while isinstance(cause, Exception):
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise KeyboardInterrupt from error
        raise
    sys.stdout.flush()
    return status


def _refuse(cause: object) -> int:
    print(f"error: {printable(cause)}", file=sys.stderr)
    return COULD_NOT_RUN


def _discard_output() -> None:
    """If the standard output is what broke, keep Python from trying it again at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
