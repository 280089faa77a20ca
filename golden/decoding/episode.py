"""Both sides go through one text, each with its own cache."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, CheckError, LuciError, Value
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.data.cursor import Cursor, Entry, Run
from luci_interp.golden.decoding.script import Script, drawn_tokens, prefills_of, vocabulary_of
from luci_interp.golden.runtimes.base import DeclinedError, RunError, Session
from luci_interp.golden.runtimes.interpreter import InterpreterSession
from luci_interp.golden.runtimes.side import Side

Plan = Sequence[tuple[Entry, Array | None]]


class Played(NamedTuple):
    run: Run
    # By tensor. Empty if it could not run.
    results: Mapping[int, Value]

    @property
    def logits(self) -> Array | None:
        return self.run.logits(self.results)


class Turn(NamedTuple):
    """A run of each side that ends at the same token. A prompt may take several."""

    step: int
    reference: Played
    subject: Played
    # Of the graphs that ran, with their caches, if the reference's inputs suit both.
    comparison: Comparison | None
    # All the tokens so far.
    text: Array | None
    ends_step: bool
    # How many tokens the subject has room for, if that is known.
    room: int | None
    breakdown: CheckError | RunError | None = None


class _Player:
    def __init__(self, side: Side, main: Entry, start: list[Value], uses_prefill: bool) -> None:
        self._side, self.main = side, main
        self.prefills = prefills_of(main) if uses_prefill else {}
        self.cursor = Cursor(main, start, list(self.prefills.values()))
        self.sessions: dict[Entry, Session] = {}

    def play(self, run: Run, shared: Session | None) -> Played:
        """`shared` serves if it gives all that is needed, as a second session may double memory."""
        entry = run.entry
        roles, outputs = entry.roles, entry.model.graph.outputs
        needed = [outputs[at] for at in (*roles.carried.values(), roles.logits) if at is not None]
        if not (shared and set(needed) <= set(shared.wanted)):
            wanted = [*needed, *(shared.wanted if shared else ())]
            if not (entry in self.sessions and set(wanted) <= set(self.sessions[entry].wanted)):
                self.sessions[entry] = replace(self._side, model=entry.model).open(wanted)
            shared = self.sessions[entry]
        results = shared.sample(run.inputs)
        self.cursor.keep(run, results)
        return Played(run, results)

    def rewind(self, start: list[Value]) -> None:
        self.cursor = Cursor(self.main, start, list(self.prefills.values()))


class Episode:
    def __init__(self, comparison: Comparison, script: Script) -> None:
        self.script, pairing = script, comparison.pairing
        is_whole = pairing.compares_cache or not pairing.text.shares_cache
        self.whole = comparison if is_whole else replace(comparison, pairing=pairing.with_cache())
        self._starts = script.start, pairing.converted_inputs(script.start)
        self._players = [
            _Player(side, entry, start, script.uses_prefill)
            for side, entry, start in zip(
                (comparison.reference, comparison.subject),
                (pairing.text.source, pairing.text.converted),
                self._starts,
            )
        ]
        self._vocabulary = vocabulary_of(pairing.text.source)
        self._prefills: dict[tuple[Entry, Entry], Comparison] = {}
        self._used: set[Entry] = set()
        # Why it ended before its last step, if it did.
        self.cut_short: str | None = None

    @property
    def idle_prefills(self) -> dict[str, Entry]:
        """The converted model's, by their signatures."""
        return {k: each for k, each in self._players[1].prefills.items() if each not in self._used}

    @property
    def used_prefill(self) -> str | None:
        """The converted model's signature that has taken the prompt, if one has."""
        return next(
            (k for k, each in self._players[1].prefills.items() if each in self._used), None
        )

    @property
    def graphs_run(self) -> frozenset[int]:
        """Of the converted model, as far as our own interpreter has shown them."""
        sessions = [*self._players[1].sessions.values(), self.whole.sessions.subject]
        ours = [each.graphs_run for each in sessions if isinstance(each, InterpreterSession)]
        return frozenset[int]().union(*ours)

    def turns(self) -> Iterator[Turn]:
        """From the start. It ends after a turn on which the subject breaks down."""
        script, reference, self.cut_short = self.script, self._players[0], None
        for player, start in zip(self._players, self._starts):
            player.rewind(start)
        tokens, text = script.prompt, None
        for step in range(script.steps + 1):
            pieces = self._pieces(tokens)
            for piece in pieces:
                if piece is not None:
                    text = piece if text is None else np.concatenate([text, piece], axis=1)
                    rooms = [each.cursor.room for each in self._players if each.cursor.room]
                    if reference.cursor.past + piece.shape[1] > min(rooms, default=np.inf):
                        self.cut_short = f"there is room for {min(rooms)} tokens"
                        return
                for turn in self._turns_of(step, piece, text):
                    yield turn._replace(ends_step=turn.ends_step and piece is pieces[-1])
                    if turn.breakdown:
                        return
                if self.cut_short:
                    return
            tokens = None if text is None else self._next_tokens(turn, text)

    def _pieces(self, tokens: Array | None) -> Sequence[Array | None]:
        """The source takes a prompt as the subject must, so that each run is compared."""
        subject = self._players[1]
        if tokens is None or subject.prefills:
            return [tokens]
        return [piece for _, piece in subject.cursor.plan(tokens)]

    def _next_tokens(self, turn: Turn, text: Array) -> Array:
        """A graph that takes several tokens at a time gets random ones after the first."""
        count = max(each.main.least_width for each in self._players)
        tokens = drawn_tokens(text, count, self._vocabulary, (self.script.seed, turn.step, 1))
        logits = turn.reference.logits
        if logits is not None and text.ndim == 2:
            tokens[:, 0] = logits[:, : self._vocabulary].argmax(axis=1)
        return tokens

    def _turns_of(self, step: int, tokens: Array | None, text: Array | None) -> Iterator[Turn]:
        ours, theirs = self._plans(tokens)
        script, pairing = self.script, self.whole.pairing
        sample = None if tokens is not None else script.samples[step % len(script.samples)].values
        others = sample, sample and pairing.converted_inputs(sample)
        comparisons = [self._comparison(a, b) for (a, _), (b, _) in zip(ours, theirs)]
        groups: list[tuple[Plan, Plan, Comparison | None]]
        if len(ours) != len(theirs) or not all(comparisons):
            groups = [(ours, theirs, None)]
        else:
            groups = [([a], [b], each) for a, b, each in zip(ours, theirs, comparisons)]
        for at, (*plans, comparison) in enumerate(groups):
            sessions = (comparison or self.whole).sessions
            played, error = self._play(0, plans[0], others[0], sessions.reference, comparison)
            if error:
                self.cut_short = f"the source cannot run step {step}: {error.cause}"
                return
            own, error = self._play(1, plans[1], others[1], sessions.tested, comparison)
            room, is_last = self._players[1].cursor.room, at == len(groups) - 1
            yield Turn(step, played, own, comparison, text, is_last, room, error)

    def _play(
        self,
        side: int,
        plan: Plan,
        others: list[Value] | None,
        session: Session,
        comparison: Comparison | None,
    ) -> tuple[Played, CheckError | RunError | None]:
        player = self._players[side]
        for entry, tokens in plan:
            run = player.cursor.run(entry, tokens, others)
            self._used.add(entry)
            try:
                played = player.play(run, session if comparison or entry is player.main else None)
            except DeclinedError:
                raise
            except (CheckError, RunError) as error:
                return Played(run, {}), error
        return played, None

    def _plans(self, tokens: Array | None) -> tuple[Plan, Plan]:
        reference, subject = self._players
        if tokens is None:
            return [(reference.main, None)], [(subject.main, None)]
        text, theirs = self.whole.pairing.text, subject.cursor.plan(tokens)
        if text.gives_last_alone and tokens.shape[1] > 1:
            theirs = [(subject.main, tokens[:, :-1]), (subject.main, tokens[:, -1:])]
        return reference.cursor.plan(tokens), theirs

    def _comparison(self, ours: Entry, theirs: Entry) -> Comparison | None:
        whole, (reference, subject) = self.whole, self._players
        if not whole.pairing.text.shares_cache:
            return None
        if ours is reference.main or theirs is subject.main:
            return whole if (ours, theirs) == (reference.main, subject.main) else None
        if (ours, theirs) not in self._prefills:
            try:
                pairing = Pairing(ours.model, theirs.model)
            except LuciError:
                return None
            side = replace(whole.reference, model=ours.model)
            self._prefills[ours, theirs] = replace(whole, pairing=pairing, reference=side, given={})
        return self._prefills[ours, theirs]
