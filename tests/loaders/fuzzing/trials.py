"""Load and run damaged models in a child process, under a cap on memory and time."""

import math
import resource
import traceback
from pathlib import Path
from typing import NamedTuple

import numpy as np

import luci_interp as luci
from luci_interp.core.context import Limits
from luci_interp.golden.workers.isolation import Child, ChildError
from luci_interp.loaders.extract import extract
from tests.loaders.fuzzing.mutations import damage, pick, wild_element

# So far below the cap that reaching it means an allocation which no limit guards.
LIMITS = Limits(tensor_bytes=16 << 20, loop_trips=1000)
MEMORY_CAP = 3 << 30
_MOST_INPUT_ELEMENTS = 1 << 18


class Seed(NamedTuple):
    name: str
    content: bytes
    # Inputs that suit the undamaged model, if any are known.
    feed: tuple = ()


class Outcome(NamedTuple):
    # "result", "refusal", "unchecked" (a refusal that wraps Python's own error) or "escape".
    kind: str
    detail: str = ""


class Trial(NamedTuple):
    number: int
    seed_name: str
    damage: str
    content: bytes
    outcome: Outcome


def run_trials(seeds, numbers, seed=0, timeout=20):
    """Each trial depends on the seeds, `seed` and its number alone, so it can be repeated."""
    child = Child("the trial")
    try:
        for number in numbers:
            rng = np.random.default_rng([seed, number])
            origin = pick(rng, seeds)
            content, description = damage(origin.content, rng)
            try:
                child.call(_prepare)
                outcome = child.call(attempt, content, origin.feed, rng, timeout=timeout)
            except ChildError as error:
                outcome = Outcome("escape", str(error))
            yield Trial(number, origin.name, description, content, outcome)
    finally:
        child.close()


def _prepare():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


def attempt(content, feed, rng):
    try:
        model = luci.load(content, limits=LIMITS)
        if model.nodes and rng.random() < 0.2:
            extract(model, [int(rng.integers(len(model.nodes)))])
        known = dict(enumerate(feed))
        inputs = [_input(info, known.get(at), rng) for at, info in enumerate(model.inputs)]
        luci.Interpreter(model, limits=LIMITS).run(inputs)
    except luci.LuciError as error:
        cause = error.__cause__
        if isinstance(cause, MemoryError):
            return Outcome("escape", _describe(cause))
        if cause is not None and type(cause).__name__ in error.cause:
            return Outcome("unchecked", _describe(cause))
        return Outcome("refusal", str(error))
    except Exception as error:
        return Outcome("escape", _describe(error))
    return Outcome("result")


def _input(info, known, rng):
    kind = info.type
    if kind is None:
        return known
    dtype = kind.element_type.numpy
    if isinstance(known, np.ndarray) and known.dtype == dtype and kind.admits(known.shape):
        return wild_element(known, rng) if rng.random() < 0.3 else known
    shape = [axis if isinstance(axis, int) else 2 for axis in kind.shape or ()]
    # The model will turn down the scalar that stands in for an input too large to try.
    if math.prod(max(size, 1) for size in shape) > _MOST_INPUT_ELEMENTS or len(shape) > 32:
        shape = []
    values = np.asarray(rng.integers(0, 3, shape))
    return values.astype(str if dtype.hasobject else dtype)


def _describe(error):
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "site-packages/numpy" not in frame.filename] or frames
    place = "/".join(Path(ours[-1].filename).parts[-2:])
    return f"{place}:{ours[-1].lineno}: {type(error).__name__}: {error!s:.120}"
