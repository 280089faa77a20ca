"""From what a user gives to a `Comparison` and its samples."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

from luci_interp.core import CheckError, InputError, Model
from luci_interp.core.feeds import find_port
from luci_interp.core.interpreter import check_supported, default_arithmetic
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.analysis.reductions import is_lossy, is_reduced
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.data import DataOptions, Inputs, Samples, has_open_axes, open_samples
from luci_interp.golden.data.fallback import retry_at_stored_sizes
from luci_interp.golden.data.ports import position_of
from luci_interp.golden.output.saving import PathLike
from luci_interp.golden.runtimes.base import OracleError
from luci_interp.golden.runtimes.dump import Dump, Stored
from luci_interp.golden.runtimes.registry import Golden, choose_runtime
from luci_interp.golden.runtimes.settings import Settings
from luci_interp.loaders import ModelSource, load
from luci_interp.loaders.casts import with_casts

Item = TypeVar("Item")
# One figure for all outputs, or figures by output name, where the key None covers the others.
ByOutput: TypeAlias = float | Mapping[str | None, float] | None


@dataclass(frozen=True)
class Request:
    """The options of `verify` that decide what is compared, and how strictly."""

    inputs: Inputs = None
    data: DataOptions = field(default_factory=DataOptions)
    rtol: ByOutput = None
    atol: ByOutput = None
    golden: str | None = None
    expected: PathLike | None = None
    channels_last: Collection[str] = ()
    arithmetic: str | None = None
    signature: str | None = None
    casts: str | None = None


class Prepared(NamedTuple):
    comparison: Comparison
    # For the source.
    samples: Samples
    data: DataOptions


def prepare(source: ModelSource, converted: ModelSource | None, request: Request) -> Prepared:
    ours = _load(source, request, is_lenient=converted is not None)
    theirs = ours if converted is None else _load(converted, request, bool(ours.signatures))
    if request.casts:
        theirs = with_casts(theirs, request.casts)
    check_supported(theirs)
    dump = None if request.expected is None else Dump(ours, Path(request.expected))
    if dump and request.golden:
        raise InputError("--golden and --expected both name the golden; give one")
    comparison = comparison_of(ours, theirs, request, converted is None, dump)
    pairing, is_lossy_pair = comparison.pairing, comparison.mode == "lossy"
    if is_lossy_pair and (comparison.settings.rtol or comparison.settings.atol):
        pairing.warnings.append(
            "rtol and atol do not apply to a lossy conversion: use --min-sqnr or --min-cosine"
        )
    if is_lossy_pair and not is_reduced(theirs):
        pairing.warnings.append("the source is the lossy one of the two: are the models swapped?")
    if dump:
        return Prepared(comparison, _dumped_sample(comparison, dump, request), request.data)
    if not ours.outputs:
        raise InputError(f"{ours.name}: has no output to compare")
    if request.inputs is not None:
        return Prepared(comparison, open_samples(ours, request.inputs, request.data), request.data)
    return _generating(comparison, request.data)


def comparison_of(
    ours: Model, theirs: Model, request: Request, is_alone: bool, dump: Dump | None = None
) -> Comparison:
    """Of the source and the converted model, which need not be able to run to its end."""
    name = Stored.name if dump else choose_runtime(ours, is_alone, request.golden)
    arithmetic = request.arithmetic or (
        "tflite" if name == "litert" else default_arithmetic(theirs)
    )
    pairing = Pairing(ours, theirs, request.channels_last)
    rtol, atol = (_by_position(pairing, given) for given in (request.rtol, request.atol))
    settings = Settings(arithmetic, request.data.seed, request.data.limits, rtol, atol)
    mode = "runtime" if is_alone else "lossy" if is_lossy(ours, theirs) else "exact"
    return Comparison(pairing, Golden(name, ours, settings, dump), mode)


def _load(source: ModelSource, request: Request, is_lenient: bool) -> Model:
    """Of two models, only one may have signatures."""
    model = load(source, limits=request.data.limits)
    if request.signature is None or (is_lenient and not model.signatures):
        return model
    return load(model, signature=request.signature, limits=request.data.limits)


def _by_position(pairing: Pairing, given: ByOutput) -> dict[int, float]:
    """An output may go by its name in either model."""
    model, converted = pairing.source, pairing.converted
    aliases = {converted.outputs[link.converted].name: link.source for link in pairing.outputs}
    aliases = {
        name: at for name, at in aliases.items() if all(name != each.name for each in model.outputs)
    }
    named = dict(given) if isinstance(given, Mapping) else {} if given is None else {None: given}
    for figure in named.values():
        if not 0 <= figure < math.inf:
            raise InputError(f"a tolerance must be a finite number, 0 or more, not {figure}")
    figures = dict.fromkeys(range(len(model.outputs)), named.pop(None)) if None in named else {}
    return figures | {
        find_port(model, aliases.get(name or "", name or ""), "output"): each
        for name, each in named.items()
    }


def _dumped_sample(comparison: Comparison, dump: Dump, request: Request) -> Samples:
    model, inputs = comparison.source, request.inputs
    if inputs is None:
        if not set(model.graph.inputs) <= dump.keys.keys():
            raise InputError(f"{dump.path}: lacks the inputs that gave it; name them with --inputs")
        inputs = [dump.read(model.graph.inputs)]
    samples = open_samples(model, inputs, request.data)
    if len(samples) > 1:
        raise InputError(f"{dump.path}: holds one run, but the inputs are {len(samples)} samples")
    warnings = comparison.pairing.warnings
    if dump.unmatched:
        warnings.append(f"the dump has arrays that name no tensor, such as '{dump.unmatched[0]}'")
    for tensor in set(model.graph.outputs) - dump.keys.keys():
        warnings.append(
            f"the dump lacks the output '{model.graph.tensors[tensor].name}', which is unchecked"
        )
    return samples


def _generating(comparison: Comparison, data: DataOptions) -> Prepared:
    """Inputs must suit the converted model too, which may have fixed sizes or quantized them."""
    source, pairing = comparison.source, comparison.pairing
    fixed = (
        pairing.fixed_shapes(open_samples(source, None, data)[0].values)
        if has_open_axes(source)
        else {}
    )
    data = replace(
        data,
        shapes={**_others(source, fixed, data.shapes), **data.shapes},
        ranges={**_others(source, pairing.implied_ranges(), data.ranges), **data.ranges},
    )
    samples = open_samples(source, None, data)
    if has_open_axes(source):
        attempt = partial(_try_sizes, comparison)
        try:
            attempt(samples)
        except (CheckError, OracleError) as error:
            if fallback := retry_at_stored_sizes(source, None, data, attempt, error):
                pairing.warnings.append(fallback.warning)
                return Prepared(comparison, fallback.samples, fallback.options)
    return Prepared(comparison, samples, data)


def _others(
    model: Model, implied: Mapping[int, Item], given: Collection[str | int]
) -> dict[str | int, Item]:
    taken = {position_of(model, key) for key in given}
    return {position: item for position, item in implied.items() if position not in taken}


def _try_sizes(comparison: Comparison, samples: Samples) -> None:
    """Raise if inputs of these sizes fail, unless that would be the conversion's fault."""
    runtimes, inputs = comparison.runtimes, samples[0].values
    runtimes.golden.run(inputs)
    # TFLite's converter leaves a batch axis open in name only. ONNX has no such custom.
    if comparison.converted.format != "onnx":
        runtimes.converted.run(comparison.pairing.converted_inputs(inputs))
