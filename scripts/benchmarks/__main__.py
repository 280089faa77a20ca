"""Measure luci-interp on one thread, and print the results as Markdown tables."""

import argparse
import platform
from importlib.metadata import version

import growth
import loading
import size
import speed
import verify

_PACKAGES = ("numpy", "onnxruntime", "ai-edge-litert")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (speed, verify, size, loading, growth):
        command = commands.add_parser(module.__name__, help=module.__doc__)
        command.description = module.__doc__
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args()
    arguments.run(arguments)
    packages = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    print(
        f"{platform.system()} {platform.machine()}, Python {platform.python_version()}, {packages}"
    )


if __name__ == "__main__":
    main()
