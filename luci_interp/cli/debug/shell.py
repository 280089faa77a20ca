"""The commands. Each docstring is its `help`."""

import inspect
import math
import re
from collections.abc import Callable, Iterable

from luci_interp.cli.debug.changes import Editor
from luci_interp.cli.debug.console import Console, file_completions
from luci_interp.cli.debug.files import Workplace, file_name_for, path_of
from luci_interp.cli.debug.inspection import PRINT_WORDS, Inspector, plain
from luci_interp.cli.debug.node_views import greeting, list_lines, stack_lines, stop_lines
from luci_interp.cli.debug.references import Mention, aliases_of, names_in, read_reference
from luci_interp.cli.debug.value_views import select
from luci_interp.cli.model_options import print_warnings
from luci_interp.core import InputError, Node
from luci_interp.golden.analysis.addresses import stop_for
from luci_interp.golden.debugger.breakpoints import VALUE_TESTS, find_nodes, labels_of
from luci_interp.golden.debugger.counterparts import Counterparts
from luci_interp.golden.debugger.session import DebugSession
from luci_interp.golden.output.text import table

_LISTED = 11
_TENSORS = """A TENSOR is one of:
  X, W, B, Y     the operator's input, weights, bias and result
  in0, out1      its operands and results, by position
  #12            a position in the graph, as `list` shows it
  conv_1, 'X'    a name; in quotes, it is never an alias
It may have a slice, as in Y[0,2:4,...,-1]. Left out, it is Y. One that has been freed is
replayed, and one that is still to come is computed ahead, without moving the run."""


class Shell(Console):
    abbreviations = {  # noqa: RUF012
        **{name[0]: name for name in ("step", "next", "continue", "return", "break", "list")},
        **{name[0]: name for name in ("where", "args", "print", "quit", "help")},
        **{"cont": "continue", "cl": "clear", "bt": "where", "run": "restart", "exit": "quit"},
    }

    def __init__(
        self, session: DebugSession, golden: Counterparts | None, workplace: Workplace
    ) -> None:
        super().__init__()
        self._session, self._golden, self._workplace = session, golden, workplace
        self._inspector = Inspector(session, golden)
        self._editor = Editor(session, self._inspector, workplace)
        self._warned: set[str] = set()
        # Where a bare `list` goes on.
        self._listed_to: int | None = None

    def run(self, sample: str, commands: list[str]) -> None:
        self.say(greeting(self._session, sample, self._golden))
        self._show_stop()
        self.converse(commands)

    # Moving

    def do_step(self, words: str) -> None:
        """s(tep) [COUNT]
        Run one operator, entering an If, While or Loop."""
        self._repeat(words, lambda: self._session.forward(math.inf))

    def do_next(self, words: str) -> None:
        """n(ext) [COUNT]
        Run one operator, with all its subgraphs."""
        self._repeat(words, lambda: self._session.forward(len(self._session.stop.scopes) - 1))

    def do_return(self, words: str) -> None:
        """r(eturn)
        Run until this subgraph's caller has ended."""
        _refuse_any(words)
        self._repeat("", lambda: self._session.forward(len(self._session.stop.scopes) - 2))

    def do_continue(self, words: str) -> None:
        """c(ont(inue))
        Run to a breakpoint, a failure or the end.
        Ctrl-C stops it at the next operator."""
        _refuse_any(words)
        self._repeat("", lambda: self._session.forward(-1))

    def do_back(self, words: str) -> None:
        """back [COUNT]
        Go to the operator before.
        From a subgraph's first, that is its caller. It replays the run with all that was `set`."""
        self._repeat(words, self._session.back)

    def do_restart(self, words: str) -> None:
        """restart
        Go to the first operator.
        Breakpoints stay, and so does all that was `set`."""
        _refuse_any(words)
        self._repeat("", self._session.restart)

    def _repeat(self, count: str, move: Callable[[], None]) -> None:
        for _ in range(_number(count or "1")):
            move()
            stop = self._session.stop
            is_at_an_end = stop.place is None or stop.previous is None
            if is_at_an_end or stop.breakpoint or stop.failure or stop.is_interrupted:
                break
        self._show_stop()

    def _show_stop(self) -> None:
        self._listed_to = None
        self.say(stop_lines(self._session, self._golden))
        print_warnings(each for each in self._session.warnings if each not in self._warned)
        self._warned.update(self._session.warnings)

    # Breakpoints

    def do_break(self, words: str) -> None:
        """b(reak) [WHERE]
        Set a breakpoint, or list them.
        WHERE is one of:
          12           an index in the current graph; main:12 or 3.body:0 names the graph
          CONV_2D      an operator
          'block1/*'   the name of a node or of its result, or a pattern
          nan, inf     where such a value first arises
          diverge      the first faulty operator, with --against"""
        session = self._session
        if not words:
            self.say(
                [f"{each.number}  {each}" for each in session.breakpoints] or ["No breakpoints."]
            )
            return
        if words.lower() in VALUE_TESTS:
            words, nodes = words.lower(), []
        elif words == "diverge":
            nodes = [self._first_suspect()]
        else:
            nodes = find_nodes(session.model, session.stop.scope.graph, words)
        added = session.breakpoints.add(words, nodes)
        self.say([f"Breakpoint {added.number} {added}"])

    def _first_suspect(self) -> Node:
        golden = self._inspector.golden
        if golden.obstacle is not None:
            raise InputError(f"the layers could not be compared: {golden.obstacle}")
        for finding in golden.diagnosis.findings:
            if finding.suspects:
                model = self._session.model
                return stop_for(model, finding.suspects[0].node_in(model))
        raise InputError(f"no operator diverges from {golden.label} on this sample")

    def do_clear(self, words: str) -> None:
        """cl(ear) [NUMBER]...
        Delete these breakpoints, or all."""
        breakpoints = self._session.breakpoints
        for number in [*map(_number, words.split())] or [each.number for each in breakpoints]:
            self.say([f"Deleted breakpoint {number} {breakpoints.remove(number)}"])

    # Looking

    def do_list(self, words: str) -> None:
        """l(ist) [FIRST[,LAST]]
        List the operators around this one.
        With one index, those around that. Again, it lists the next ones; `list .` comes back."""
        scope = self._session.stop.scope
        nodes = scope.graph.nodes
        bounds = (
            []
            if words in ("", ".")
            else [_number(w, 0) for w in re.split(r"\s*[-, ]\s*", words, maxsplit=1)]
        )
        if len(bounds) == 2:
            first, end = bounds[0], bounds[1] + 1
        elif not words and self._listed_to is not None:
            first, end = self._listed_to, self._listed_to + _LISTED
        else:
            centre = bounds[0] if bounds else scope.node.index if scope.node else len(nodes)
            first = max(0, centre - _LISTED // 2)
            end = first + _LISTED
        self._listed_to = end
        self.say(list_lines(self._session, nodes[first:end]))
        if end >= len(nodes):
            self.say(["[end of the graph]"])

    def do_where(self, words: str) -> None:
        """w(here)
        Show this operator under its callers."""
        _refuse_any(words)
        self.say(stack_lines(self._session.stop))

    def do_args(self, words: str) -> None:
        """a(rgs)
        Show this operator's options and operands again."""
        _refuse_any(words)
        self.say(stop_lines(self._session, self._golden, is_whole=True))

    def do_print(self, words: str) -> None:
        """p(rint) [TENSOR] [HOW]
        Show a tensor's values as they are stored.
        HOW is `real` to dequantize them, `golden` for the golden's, or `all` to leave none out."""
        reference, rest = read_reference(self._session.stop, words)
        for word in set(rest.split()).difference(PRINT_WORDS):
            raise InputError(f"'{word}' is none of {', '.join(PRINT_WORDS)}")
        self.say(self._inspector.print(reference, rest.split()))

    def do_stats(self, words: str) -> None:
        """stats [TENSOR]
        Show a tensor's range, and a histogram.
        It also counts zeros, NaNs and codes at the ends of their range."""
        self.say(self._inspector.stats(self._only_tensor(words)))

    def do_diff(self, words: str) -> None:
        """diff [TENSOR]
        List the elements that are furthest from the golden's.
        If it has no counterpart, take the next tensor that has."""
        self.say(self._inspector.diff(self._only_tensor(words)))

    def do_explain(self, words: str) -> None:
        """explain TENSOR[i,j,...]
        Show the arithmetic behind one value.
        For a convolution or a fully connected layer: accumulator, bias, multiplier and clamp."""
        self.say(self._inspector.explain(self._only_tensor(words)))

    def _only_tensor(self, words: str) -> Mention:
        reference, rest = read_reference(self._session.stop, words)
        _refuse_any(rest)
        return reference

    # Changing and saving

    def do_set(self, words: str) -> None:
        """set [TENSOR VALUE]
        Change a tensor or a slice, or list the changes.
        VALUE is `golden`, a number, a list such as [1,2], or a file: .npy, .npz, .pb or raw bytes.
        For a quantized tensor, integers are codes and floats are real values.
        An operator that cannot run is skipped once all its results are set."""
        if not words:
            self.say(self._editor.listing())
            return
        reference, source = read_reference(self._session.stop, words)
        if not (source := source.removeprefix("=").strip()):
            raise InputError("set it to what: golden, a file, a number or a list?")
        self._change(self._editor.set(reference, source))

    def do_unset(self, words: str) -> None:
        """unset [NUMBER]
        Undo this change, or all."""
        self._change(self._editor.unset(words))

    def _change(self, lines: Iterable[str]) -> None:
        place = self._session.stop.place
        self.say(lines)
        if place is None or self._session.stop.place != place:
            self._show_stop()

    def do_save(self, words: str) -> None:
        """save TENSOR [FILE]
        Write a tensor, or with `reproducer FOLDER` a test case.
        FILE ends in .npy, .pb or .bin. The case holds this operator, for `luci-interp conformance`.
        At a suspect of the first fault, the case expects the golden's values; elsewhere, ours."""
        first, _, rest = words.partition(" ")
        if first == "reproducer":
            if not rest.strip():
                raise InputError("name a new folder for it")
            path = path_of(rest.strip())
            what = self._workplace.save_case(path, self._session, self._golden)
            self.say([f"Saved {path}: {what}"])
            return
        reference, rest = read_reference(self._session.stop, words)
        tensor, ahead = self._session.fetch(reference.scope, reference.tensor)
        value = tensor.value
        if reference.index:
            value = select(plain(tensor, reference).data, reference.selection(tensor.shape))
        path = path_of(rest or file_name_for(reference.info.name, reference.tensor, value))
        self._workplace.save_value(path, value, reference.info)
        self.say([f"Saved {path}: {reference}{', computed ahead' if ahead else ''}"])

    def do_quit(self, words: str) -> bool:
        """q(uit)
        Leave, as Ctrl-D does."""
        return True

    def do_help(self, arg: str) -> None:
        """h(elp) [COMMAND]
        Describe a command. An empty line repeats the last."""
        if not arg:
            rows = [self._help_of(name).splitlines()[:2] for name in self.commands]
            self.say(table(rows).splitlines())
            self.say(["", *_TENSORS.splitlines()])
            return
        text = self._help_of(self.resolve(arg))
        self.say((f"{text}\n\n{_TENSORS}" if "TENSOR" in text else text).splitlines())

    def _help_of(self, command: str) -> str:
        return inspect.getdoc(getattr(self, f"do_{command}")) or ""

    def candidates(self, command: str, earlier: list[str], text: str) -> Iterable[str]:
        stop = self._session.stop
        if command == "help":
            return self.commands
        if command == "break":
            return [
                *VALUE_TESTS,
                "diverge",
                *(label for label, _ in labels_of(self._session.model)),
            ]
        if "TENSOR" not in self._help_of(command):
            return []
        if not earlier:
            extra = ["reproducer"] if command == "save" else []
            return [*aliases_of(stop.scope), *names_in(stop), *extra]
        if command in ("set", "save"):
            return [*file_completions(text), *(["golden"] if command == "set" else [])]
        return PRINT_WORDS if command == "print" else []


def _number(text: str, least: int = 1) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text) or int(text) < least:
        raise InputError(f"'{text}' is not a whole number from {least} on")
    return int(text)


def _refuse_any(words: str) -> None:
    if words:
        raise InputError(f"'{words}' is more than this command takes")
