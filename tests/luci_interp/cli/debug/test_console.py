import os
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.luci_interp.cli.debug.models import CHAIN, X, last_line, places
from tests.support.cli import assert_refused, cli

MISTAKES = {
    "prnt": "did you mean print",
    "st": "step or stats",
    "back": "first operator",
    "step x": "not a whole number",
    "continue 3": "more than this command takes",
    "break 9": "no operator 9",
    "break Conv": "matches 'Conv'",
    "break diverge": "--against",
    "clear 4": "no breakpoint 4",
    "list x": "not a whole number",
    "help nothing": "no command",
    "p z": "no tensor 'z'",
    "p #99": "no tensor #99",
    "p Y[2]": "outside axis 0",
    "p Y[0,0,0]": "3 indices",
    "p Y[0": "has no ]",
    "p Y[::0]": "cannot be 0",
    "p Y[...,...]": "only one",
    "p Y[1+0]": "is not like",
    "p Y[print(1)]": "is not like",
    "p Y raw!": "none of",
    "diff": "--against",
    "explain Y[0,0]": "not from a convolution",
    "set Y": "to what",
    "set Y [1,2,3]": "does not fit",
    "set Y [1,[2]]": "not a list",
    "set Y[0] [1,2,3]": "the slice is [2]",
    "set Y 1e99": "cannot hold",
    "set Y absent.npy": "absent.npy",
    "unset": "nothing is set",
    "save Y x.npy": "also an input",
    "save Y y.txt": "must end in",
    "save Y absent/y.npy": "does not exist",
    "save reproducer": "new folder",
    "save reproducer .": "already exists",
}


def test_a_mistake_gets_one_line_and_changes_nothing(debug):
    _, *answers, _, output = debug(CHAIN, *MISTAKES, "c", "p Y[0]", x=X)
    for (command, cause), answer in zip(MISTAKES.items(), answers, strict=True):
        assert answer.startswith("*** "), command
        assert answer.count("\n") == 1, command
        assert cause in answer, command
    assert last_line(output) == "[ -9. -18.]"
    assert sorted(path.name for path in Path().iterdir()) == ["m.onnx", "x.npy"]


def test_flags_come_before_the_standard_input_and_quit_ends_both(debug):
    assert places(debug(CHAIN, "w", flags=["-c", "n"])) == ["0 Neg", "1 Mul", "1 Mul"]
    assert debug(CHAIN, "n", flags=["-c", "q", "-c", "n"])[1:] == [""]


def test_help_covers_each_command(debug):
    overview, details = debug(CHAIN, "h", "? b")[1:]
    for usage in ("s(tep)", "back", "b(reak)", "p(rint)", "explain", "save", "A TENSOR is"):
        assert usage in overview
    assert "diverge" in details


def test_sample_picks_one_of_the_inputs(debug):
    stack = np.arange(12).reshape(3, 2, 2)
    assert last_line(debug(CHAIN, "p X[0]", flags=["--sample", "2"], x=stack)[1]) == "[8. 9.]"
    assert_refused(cli("debug", "m.onnx", "--inputs", "x.npy", "--sample", "3"), "no sample 3")


def test_what_keeps_it_from_starting_is_refused(debug):
    debug(CHAIN)
    assert_refused(cli("debug", "absent.onnx"), "absent.onnx")
    assert_refused(cli("debug", "m.onnx", "--against", "absent.onnx"), "absent.onnx")
    assert_refused(cli("debug", "m.onnx", "--golden", "litert"), "--against")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a pseudo-terminal and GNU readline")
def test_a_terminal_has_completion_and_history(debug):
    import pty
    import select
    import subprocess

    debug(CHAIN, x=X)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "luci_interp", "debug", "m.onnx", "--inputs", "x.npy"]
    environment = {**os.environ, "TERM": "dumb", "INPUTRC": os.devnull}
    child = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)

    def answer(keys):
        os.write(ours, keys)
        seen = b""
        while not seen.endswith(b"\n(luci) "):
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096)
        return seen.decode()

    try:
        answer(b"")
        assert "-4." in answer(b"pri\tou\t[1,1]\n")
        assert "> 1 Mul" in answer(b"n\n")
        assert "-40." in answer(b"\x10\x10\n")
        os.write(ours, b"\x04")
        assert child.wait(60) == 0
    finally:
        child.kill()
        child.wait()
        os.close(ours)
        os.close(theirs)
