"""Verify conversions straight from PyTorch, then plant faults and see which module is named.

    python scripts/torch_benchmark.py FOLDER [--faults N] [--seed N] [--only PATTERN]

FOLDER holds what scripts/torch_networks.py has written. The converters' own records say which
module each operator comes from; `verify` gets the models without them. The full-size networks get
no faults: their short forms do, and are verified with `quick`.
"""

import argparse
import json
import re
import time
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from faults.cases import Planter
from faults.pairs import FLOAT, Pair, open_graph
from torch import nn
from torch_networks import NETWORKS, WRITERS, build

import luci_interp as luci


class Conversion(Pair):
    def __init__(self, path: Path) -> None:
        super().__init__(path.name.replace(".", "_"), FLOAT, b"", self._anonymous)
        self.path = path
        self.module, self.example = build(path.stem)

    def _anonymous(self) -> bytes:
        graph = open_graph(self.path.read_bytes())
        graph.scramble(np.random.default_rng(0))
        return graph.to_bytes()

    @property
    def is_large(self) -> bool:
        """The planter would take only three faults from a large one."""
        return False

    @cached_property
    def _samples(self) -> list[list[object]]:
        (port,) = luci.load(self.path).inputs
        return [[self.example.numpy().astype(port.type.element_type.numpy)]]

    @cached_property
    def source_model(self) -> luci.Model:
        return luci.load(self.module, inputs=[[self.example]])

    @cached_property
    def modules(self) -> list[set[str]]:
        """For each operator, the modules whose work it does: several, where they were fused."""
        model = luci.load(self.path)
        if self.path.suffix == ".onnx":
            return [self._with_folded(n.origin.module) if n.origin else set() for n in model.nodes]
        names = [model.graph.tensors[node.writes[0]].name for node in model.nodes]
        if self.path.suffix == ".tflite":
            return [set(self._scopes(name)) for name in names]
        recorded = json.loads(self.path.with_suffix(".json").read_text())
        found = [recorded.get(name.rpartition("::")[2], []) for name in names]
        is_fused = (getattr(node.params, "activation", None) for node in model.nodes)
        return [
            set(each[: 2 if fused and fused.name != "NONE" else 1])
            for each, fused in zip(found, is_fused)
        ]

    def _with_folded(self, name: str) -> set[str]:
        """The exporter folds a batch normalization into the convolution called before it."""
        if not isinstance(self.module.get_submodule(name), nn.BatchNorm2d):
            return {name}
        return {name, self._calls[self._calls.index(name) - 1]}

    @cached_property
    def _calls(self) -> list[str]:
        calls: list[str] = []
        hooks = [
            part.register_forward_hook(lambda *_, name=name: calls.append(name))
            for name, part in self.module.named_modules()
        ]
        with torch.no_grad():
            self.module(self.example)
        for hook in hooks:
            hook.remove()
        return calls

    def _scopes(self, tensor: str) -> Iterator[str]:
        """litert-torch writes Class/Class_attribute/...; for each operator that it has fused."""
        for place in tensor.split(";"):
            scopes = place.split("/")
            attributes = [re.sub(r"^[\w.]*\.[A-Z][A-Za-z0-9]*_", "", each) for each in scopes[1:]]
            for name, _ in self.module.named_modules() if "." in scopes[0] else ():
                # A ModuleList is never called, so it has no scope of its own.
                if [p for p in name.split(".") if p and p != "layers"] == attributes:
                    yield name


def plant(pair: Conversion, count: int, seed: int) -> Counter[str]:
    tally: Counter[str] = Counter()
    for case in Planter([pair], seed).faults(10 * count):
        site = int(case.name.rpartition("@")[2])
        right = pair.modules[site]
        if not right:
            tally["unrecorded"] += 1
            continue
        report = luci.verify(pair.source_model, case.converted, [[pair.example]], quick=True)
        named = report.findings[0].module if report.findings else None
        outcome = "right" if report.verdict == "fail" and named in right else "wrong"
        tally[outcome] += 1
        print(
            f"{outcome}  {case.name}: {report.verdict}, {named!r} for {sorted(right)}", flush=True
        )
        if tally["right"] + tally["wrong"] == count:
            break
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--faults", type=int, default=12, help="in each conversion; 0 for none")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern for the files' names")
    parser.add_argument("--no-clean", action="store_true", help="skip the unedited conversions")
    arguments = parser.parse_args()
    paths = [arguments.folder / f"{name}.{format}" for name in NETWORKS for format in WRITERS]
    tally: Counter[str] = Counter()
    for path in (each for each in paths if each.exists() and re.search(arguments.only, each.name)):
        pair, start = Conversion(path), time.perf_counter()
        if not (arguments.no_clean or path.stem.startswith("short_")):
            report = luci.verify(pair.module, path, [[pair.example]])
            print(f"== {time.perf_counter() - start:.0f} s\n{report}\n", flush=True)
            tally["conversions that pass" if report.verdict == "pass" else "that do not"] += 1
        if f"short_{path.stem}" not in NETWORKS:
            tally += plant(pair, arguments.faults, arguments.seed)
    print(dict(tally))
    return int(tally["that do not"] > 0 or tally["right"] < 9 * tally["wrong"])


if __name__ == "__main__":
    raise SystemExit(main())
