"""Describe all that users' programs may rely on, as lines of facts.

At a release, add to the record: python -m tests.released.surface > tests/released/surface.json
"""

import argparse
import dataclasses
import enum
import importlib
import inspect
import json

from luci_interp.cli.debug.shell import Shell
from luci_interp.cli.main import COMMANDS, _parser

MODULES = ("luci_interp", "luci_interp.kernels", "luci_interp.testing", "luci_interp.backend")


def parameters(function):
    """Positional ones carry their place, and `!` marks those that must be given."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return []
    words = []
    for place, each in enumerate(signature.parameters.values()):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            words.append("*" if each.kind is each.VAR_POSITIONAL else "**")
            continue
        name = each.name if each.kind is each.KEYWORD_ONLY else f"{place}:{each.name}"
        words.append(f"{name}!" if each.default is each.empty else f"{name}={each.default!r}")
    return words


def own_members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("luci_interp")]
    return sorted({name for base in ours for name in vars(base) if not name.startswith("_")})


def describe_class(name, cls):
    if issubclass(cls, enum.Enum):
        return {name: [*cls.__members__, *own_members(cls)]}
    if name.startswith("luci_interp.kernels.") and hasattr(cls, "configure"):
        # The rest is `Kernel`'s, or the kernel's own business.
        return {name: [f"takes {count}" for count in operand_counts(cls.takes)]}
    fields = (
        [each.name for each in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    )
    facts = {name: [*parameters(cls), *sorted({*own_members(cls), *fields})]}
    for member in own_members(cls):
        if callable(value := getattr(cls, member)):
            facts[f"{name}.{member}"] = parameters(value)
    return facts


def operand_counts(arity):
    counts = range(arity.required, arity.required + arity.optional + 1)
    return [counts[0], counts[-1], *(["more"] if arity.variadic else [])]


def describe_command(name):
    commands = next(
        a for a in _parser([name])._actions if isinstance(a, argparse._SubParsersAction)
    )
    actions = commands.choices[name]._actions
    positionals = [action for action in actions if not action.option_strings]
    facts = [
        f"{place}:{action.metavar}{'!' if action.nargs is None else ''}"
        for place, action in enumerate(positionals)
    ]
    for action in actions:
        for flag in action.option_strings:
            facts.append(f"{flag}{' VALUE' if action.nargs != 0 else ''}{'!' * action.required}")
            facts += [f"{flag} {choice}" for choice in action.choices or ()]
    return facts


def describe():
    facts = {f"luci-interp {name}": describe_command(name) for name in COMMANDS}
    facts["(luci)"] = [*Shell.abbreviations, *(n[3:] for n in vars(Shell) if n.startswith("do_"))]
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value, full_name = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(value):
                facts |= describe_class(full_name, value)
            else:
                facts[full_name] = parameters(value)
    return {name: list(dict.fromkeys(words)) for name, words in facts.items()}


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(words)}" for name, words in describe().items())
    print("{", ",\n".join(lines), "}", sep="\n")
