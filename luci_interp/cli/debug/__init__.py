"""Step through a model as pdb steps through a program. It stops before each operator runs;
`help` lists the commands. The -c commands run first, then those of the standard input."""

import argparse
import shutil
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from luci_interp.cli.data_options import add_data_options, options_of
from luci_interp.cli.debug.files import Workplace
from luci_interp.cli.debug.shell import Shell
from luci_interp.cli.golden_options import add_golden_options, add_step_options
from luci_interp.cli.model_options import add_model_options, load_model, print_warnings
from luci_interp.core import CheckError, InputError, LuciError, Model
from luci_interp.core.interpreter import Interpreter
from luci_interp.golden.data import (
    DataOptions,
    Samples,
    has_open_axes,
    input_files,
    open_samples,
    save_samples,
)
from luci_interp.golden.data.fallback import retry_at_other_sizes
from luci_interp.golden.data.generated import DEFAULT_COUNT
from luci_interp.golden.debugger.counterparts import Counterparts, sample_at
from luci_interp.golden.debugger.session import DebugSession
from luci_interp.golden.debugger.steps import alone_at_step
from luci_interp.golden.output.saving import check_destinations
from luci_interp.golden.probe.exploration import DEFAULT_STEPS
from luci_interp.golden.verify.options import Question
from luci_interp.loaders.detect import files_of


class _Command(argparse.Action):
    """`--command` has two meanings, and a word that the debugger knows keeps its own."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        line: Any,
        flag: str | None = None,
    ) -> None:
        word = next(iter(line.split()), "#")
        is_ours = (
            word[0] in "#?"
            or word in Shell.abbreviations
            or any(name.startswith(f"do_{word}") for name in vars(Shell))
        )
        if flag == "-c" or is_ours or not (shutil.which(word) or {"/", "'", '"'} & set(word)):
            namespace.script = [*namespace.script, line]
        else:
            namespace.command = line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an ONNX, circle, TFLite or .pt2 file")
    parser.add_argument(
        "-c",
        "--command",
        action=_Command,
        help="a debugger command to run first; may be repeated. After --command, anything else "
        "is a program to check, as in verify",
    )
    parser.set_defaults(script=[])
    parser.add_argument(
        "--sample", metavar="N", type=int, default=0, help="which sample to run, from 0 on (0)"
    )
    golden = parser.add_argument_group("the golden")
    golden.add_argument(
        "--against",
        metavar="SOURCE",
        help="the model that is trusted, whose inputs --inputs then gives; "
        "MODEL itself stands for its format's own runtime",
    )
    add_golden_options(golden, "MODEL")
    add_step_options(parser).add_argument(
        "--step", metavar="N", type=int, help="run this step of the decode loop; 0 is the prompt"
    )
    add_data_options(parser)
    add_model_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.backend or arguments.command or arguments.expected:
        arguments.against = arguments.against or arguments.model
    if arguments.against is None and (
        arguments.golden or arguments.channels_last or arguments.outputs
    ):
        raise InputError("--golden, --channels-last and --outputs need --against")
    model = load_model(arguments.model, arguments)
    inputs, data = arguments.inputs, options_of(arguments, Question)
    if inputs is None and data.samples is None and not data.expected:
        data = replace(data, samples=max(DEFAULT_COUNT, arguments.sample + 1))
    step = 0 if arguments.step is None and data.prompt and not arguments.against else arguments.step
    if step is not None and data.steps is None and step > DEFAULT_STEPS:
        data = replace(data, steps=step)
    read = [
        *files_of(model),
        *input_files(inputs),
        *arguments.plugin,
        *filter(None, [data.expected]),
    ]
    golden, source = None, model
    if arguments.against is None and step is not None:
        prepared, model, values = alone_at_step(model, data, step)
        source, samples, sample = model, prepared.samples, prepared.samples[0]
        arithmetic = prepared.comparison.settings.arithmetic
    elif arguments.against is None:
        samples = open_samples(model, inputs, data)
        if inputs is None and has_open_axes(model):
            samples = _at_sizes_that_run(model, samples, data)
        sample = sample_at(samples, arguments.sample)
        values, arithmetic = sample.values, arguments.arithmetic or model.arithmetic
    else:
        golden = Counterparts(model, Path(arguments.against), data, arguments.sample, step)
        model, source, samples, sample = golden.model, golden.source, golden.samples, golden.sample
        values, arithmetic = golden.inputs, golden.settings.arithmetic
        read += files_of(source)
        print_warnings(golden.warnings)
    print_warnings(samples.warnings)
    if arguments.save_inputs is not None:
        check_destinations([arguments.save_inputs], read)
        save_samples(arguments.save_inputs, source, [sample])
    new_interpreter = partial(
        Interpreter, model, arithmetic=arithmetic, seed=data.seed, limits=data.limits
    )
    session = DebugSession(model, new_interpreter, values)
    Shell(session, golden, Workplace(read, arithmetic, data.limits)).run(
        sample.name, arguments.script
    )
    return 0


def _at_sizes_that_run(model: Model, samples: Samples, data: DataOptions) -> Samples:
    interpreter = Interpreter(model, limits=data.limits)

    def attempt(chosen: Samples) -> None:
        interpreter.run(chosen[0].values)

    # Any failure that remains is the user's to step to.
    with suppress(LuciError):
        try:
            attempt(samples)
        except CheckError as error:
            if fallback := retry_at_other_sizes(model, None, data, attempt, error):
                print_warnings([fallback.warning])
                return fallback.samples
    return samples
