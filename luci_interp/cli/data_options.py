"""The flags that say which inputs a model gets, shared by the commands."""

import argparse
import re
from dataclasses import fields
from fractions import Fraction
from typing import Any, TypeVar

from luci_interp.cli.model_options import limits_of, positive
from luci_interp.core import InputError, Shape
from luci_interp.golden.data import DataOptions
from luci_interp.golden.data.generated import DEFAULT_COUNT
from luci_interp.golden.verify.options import carried_names

Item = TypeVar("Item")
Record = TypeVar("Record", bound=DataOptions)


def add_data_options(parser: argparse.ArgumentParser, default_count: int = DEFAULT_COUNT) -> None:
    """`default_count` is for the help text. The parser must also get `add_model_options`."""
    group = parser.add_argument_group("the inputs")
    group.add_argument(
        "--inputs",
        metavar="[NAME=]PATH",
        action="append",
        help=".npy, .npz, .safetensors, .pb, raw bytes, an image, WAV, a folder of them, "
        "or ONE's H5 or list file; may be repeated (default: generated to suit the model)",
    )
    group.add_argument(
        "--samples",
        metavar="N",
        type=positive,
        help=f"how many to generate ({default_count}), or at most how many to read",
    )
    group.add_argument("--seed", metavar="N", type=int, default=0, help="for generated inputs (0)")
    group.add_argument(
        "--shape",
        metavar="NAME=1x3x224x224",
        type=_named_shape,
        action="append",
        help="sizes for an input's open axes",
    )
    group.add_argument(
        "--range",
        metavar="NAME=LOW:HIGH",
        type=_named_range,
        action="append",
        help="bounds of a generated input, both included",
    )
    for flag, meaning in (("--mean", "subtract from"), ("--std", "then divide")):
        group.add_argument(
            flag,
            metavar="R,G,B",
            type=_numbers,
            help=f"{meaning} an image's pixels, which run from 0 to 1",
        )
    group.add_argument(
        "--save-inputs", metavar="FILE.npz|DIR", help="keep the samples, for --inputs to read"
    )


def options_of(arguments: argparse.Namespace, record: type[Record]) -> Record:
    """Each field from the flag of its name, where the command has one."""
    given: dict[str, Any] = vars(arguments) | {
        "shape": _by_name(arguments.shape, "--shape"),
        "range": _by_name(arguments.range, "--range"),
        "limits": limits_of(arguments),
        "carry": carried_names(getattr(arguments, "carry", ())),
    }
    return record(**{each.name: given[each.name] for each in fields(record) if each.name in given})


def _by_name(items: list[tuple[str, Item]] | None, flag: str) -> dict[str | int, Item]:
    found: dict[str | int, Item] = {}
    for name, item in items or ():
        if name in found:
            raise InputError(f"{flag} is given twice for '{name}'")
        found[name] = item
    return found


def _named_shape(text: str) -> tuple[str, Shape]:
    name, equals, sizes = text.rpartition("=")
    words = re.split(r"\s*[xX,]\s*", sizes.strip("[](), "))
    if not equals or not (words == [""] or all(word.isdecimal() for word in words)):
        raise argparse.ArgumentTypeError(f"'{text}' is not like NAME=1x3x224x224")
    return name, tuple(int(word) for word in words if word)


def _named_range(text: str) -> tuple[str, tuple[float, float]]:
    name, equals, bounds = text.rpartition("=")
    try:
        low, high = map(float, bounds.split(":"))
    except ValueError:
        equals = ""
    if not equals or not low <= high:
        raise argparse.ArgumentTypeError(f"'{text}' is not like NAME=-1:1, the lower bound first")
    return name, (low, high)


def _numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(float(Fraction(word)) for word in text.strip("[]()").split(","))
    except (ValueError, ArithmeticError):
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a number, or several with commas between"
        ) from None
