"""Lay out branches, loops and functions as one flat graph, which can be aligned as any other."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from luci_interp.core import (
    AffineQuantization,
    Array,
    DataType,
    Kernel,
    Model,
    Node,
    TensorInfo,
    TensorType,
    UnsupportedError,
)
from luci_interp.golden.align.joints import GoesOn, StackTrips, Trip, TripSlice
from luci_interp.golden.align.route import Fork, Route, Trips, calls_own_function, chooses
from luci_interp.golden.align.unrolled import Choice, Copy, Unrolled, Visit
from luci_interp.kernels.control.control_flow import Body, If
from luci_interp.kernels.control.loops import Loop, Scan, ScanAxis, While
from luci_interp.kernels.movement.identity import Identity

# Past this size, the remaining trips of a loop stay one operator.
_MOST_NODES = 8000

Operands: TypeAlias = Sequence[int | None]
Place: TypeAlias = tuple[int, ...]
Kind = TypeVar("Kind", Fork, Trips)


class OffRouteError(UnsupportedError):
    """The route is that of a model with other branches or loops."""


def unroll(model: Model, route: Route) -> Unrolled:
    """The result follows the route whatever its inputs are, though it computes the conditions."""
    unroller = _Unroller(model)
    main = Visit(model.graph, {at: at for at in range(len(model.graph.tensors))})
    unroller.lay_out(main, route, ())
    graphs = list(model.graphs)
    graphs[model.entry] = replace(
        model.graph, tensors=tuple(unroller.tensors), nodes=tuple(unroller.nodes)
    )
    same: dict[str, Any] = {each.name: getattr(model, each.name) for each in fields(Model)}
    same["graphs"] = tuple(graphs)
    return Unrolled(**same, whole=model, choices=unroller.choices)


class _Site(NamedTuple):
    """A calling node in one visit of its graph."""

    node: Node
    visit: Visit
    place: Place = ()

    @property
    def operands(self) -> Operands:
        return _moved(self.node.operands, self.visit)


class _Unroller:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.tensors = list(model.graph.tensors)
        self.nodes: list[Node] = []
        self.choices: dict[Place, Choice] = {}
        # All visits of a graph share its constants and its state.
        self._stored: dict[TensorInfo, int] = {}

    def lay_out(self, visit: Visit, route: Route | None, place: Place) -> None:
        """With no route, its branches and loops stay whole."""
        ahead = None if route is None else enumerate(route)
        self._follow(visit, ahead, place)
        if ahead and next(ahead, None):
            raise OffRouteError("the route has more choices than the model")

    def _follow(
        self, visit: Visit, ahead: Iterator[tuple[int, Fork | Trips]] | None, place: Place
    ) -> None:
        for node, _ in visit.graph.schedule:
            site = _Site(node, visit)
            results: Operands | None = None
            if calls_own_function(node):
                inner = self._enter(site, node.params, site.operands)
                self._follow(inner, ahead, place)
                results = _results(inner)
            elif chooses(node) and ahead:
                at, taken = next(ahead, (0, None))
                results = self._choose(site._replace(place=(*place, at)), taken)
            if results is None:
                self._copy(site)
                continue
            # A function gives only the results that its call wants.
            outputs = node.writes if calls_own_function(node) else node.outputs
            for result, output in zip(results, _moved(outputs, visit)):
                if output is not None:
                    self._join(site, Identity, None, [result], [output])

    def _choose(self, site: _Site, taken: Fork | Trips | None) -> Operands | None:
        """The results, or None if the node is to stay whole."""
        if site.node.kernel is If:
            return self._branch(site, _expect(Fork, taken))
        loops: dict[object, Callable[[_Site, Sequence[Route]], Operands | None]] = {
            While: self._while,
            Loop: self._loop,
            Scan: self._scan,
        }
        return loops[site.node.kernel](site, _expect(Trips, taken).each)

    def _branch(self, site: _Site, fork: Fork) -> Operands:
        first, second = site.node.params.then_branch, site.node.params.else_branch
        rest, second_captures = _split(second, site.operands)
        (condition, *arguments), first_captures = _split(first, rest)
        self._note(site, condition, fork.takes_first)
        body, captures = (first, first_captures) if fork.takes_first else (second, second_captures)
        return self._call(site, body, [*arguments, *captures], fork.inside, 0)

    def _while(self, site: _Site, routes: Sequence[Route]) -> Operands:
        params, carried = site.node.params, site.operands
        for trip, route in enumerate([*routes, None]):
            (verdict,) = self._call(site, params.condition, carried, None, trip)
            self._note(site, verdict, route is not None, trip)
            if route is not None and self._is_full:
                return self._rest(site, params, carried, len(carried))
            if route is not None:
                carried = self._call(site, params.body, carried, route, trip)
        return carried

    def _loop(self, site: _Site, routes: Sequence[Route]) -> Operands | None:
        params = site.node.params
        own, captures = _split(params.body, site.operands)
        limit, condition, carried = own[0], own[1], own[2:]
        proceed = self._constant(np.array(True)) if condition is None else condition
        scanned: list[Operands] = []
        for trip, route in enumerate([*routes, None]):
            heeded = None if condition is None else proceed
            (verdict,) = self._join(site, GoesOn, Trip(trip), [limit, heeded])
            self._note(site, verdict, route is not None, trip)
            if route is None or self._is_full:
                break
            arguments = [self._constant(np.array(trip, np.int64)), proceed, *carried, *captures]
            proceed, *results = self._call(site, params.body, arguments, route, trip)
            carried = results[: len(carried)]
            scanned.append(results[len(carried) :])
        axes = [ScanAxis()] * len(params.scanned)
        operands = [limit, heeded, *carried, *captures]
        return self._finish(site, carried, scanned, axes, operands, len(routes))

    def _scan(self, site: _Site, routes: Sequence[Route]) -> Operands | None:
        params = site.node.params
        own, captures = _split(params.body, site.operands)
        states, sources = own[: -len(params.inputs)], own[-len(params.inputs) :]
        scanned: list[Operands] = []
        for trip, route in enumerate(routes):
            if self._is_full:
                break
            slices = [
                self._join(site, TripSlice, Trip(trip, along, len(routes)), [source])[0]
                for source, along in zip(sources, params.inputs)
            ]
            results = self._call(site, params.body, [*states, *slices, *captures], route, trip)
            states = results[: len(states)]
            scanned.append(results[len(states) :])
        operands = [*states, *sources, *captures]
        return self._finish(site, states, scanned, params.outputs, operands, len(routes))

    def _finish(
        self,
        site: _Site,
        carried: Operands,
        scanned: Sequence[Operands],
        axes: Sequence[ScanAxis],
        operands: Operands,
        trips: int,
    ) -> Operands | None:
        """A loop's results, after the trips that `scanned` has. `operands` would carry it on."""
        done = len(scanned)
        if not done and (trips or axes):
            return None
        if done < trips:
            params = replace(site.node.params, first_trip=done)
            rest = self._rest(site, params, operands, len(carried) + len(axes))
            carried, scanned = rest[: len(carried)], [*scanned, rest[len(carried) :]]
        stacked = (
            self._join(site, StackTrips, Trip(done, along), parts)[0]
            for along, parts in zip(axes, zip(*scanned))
        )
        return [*carried, *stacked]

    @property
    def _is_full(self) -> bool:
        return len(self.nodes) >= _MOST_NODES

    def _rest(self, site: _Site, params: object, operands: Operands, count: int) -> list[int]:
        declared = [
            TensorInfo("") if each is None else site.visit.graph.tensors[each]
            for each in (*site.node.outputs, *[None] * count)[:count]
        ]
        results = [self._tensor(info) for info in declared]
        return self._join(site, site.node.kernel, params, operands, results)

    def _note(
        self, site: _Site, tensor: int | None, outcome: bool, trips: int | None = None
    ) -> None:
        if tensor is not None:
            self.choices[*site.place, trips or 0] = Choice(site.node, tensor, outcome, trips)

    def _call(
        self, site: _Site, body: Body, arguments: Operands, route: Route | None, trip: int
    ) -> list[int]:
        visit = self._enter(site, body, arguments)
        self.lay_out(visit, route, (*site.place, trip))
        return _results(visit)

    def _enter(self, site: _Site, body: Body, arguments: Operands) -> Visit:
        graph = self._model.graphs[body.graph]
        if len(arguments) != len(graph.inputs) or None in arguments:
            raise OffRouteError(f"{site.node} cannot run {graph.path}")
        tensors = {
            inner: self._handed(site, outer, graph.tensors[inner])
            for inner, outer in zip(graph.inputs, arguments)
            if outer is not None
        }
        for at, info in enumerate(graph.tensors):
            if at in tensors:
                continue
            if info.constant is None and not info.is_variable:
                tensors[at] = self._tensor(info)
            else:
                if info not in self._stored:
                    self._stored[info] = self._tensor(info)
                tensors[at] = self._stored[info]
        return Visit(graph, tensors, (site.node, site.visit))

    def _handed(self, site: _Site, outer: int, inner: TensorInfo) -> int:
        """The caller's own tensor, unless the subgraph reads its codes on another scale."""
        given = self.tensors[outer]
        if _quantization(given) == _quantization(inner):
            return outer
        if given.constant is not None:
            return self._tensor(replace(inner, constant=given.constant))
        return self._join(site, Identity, None, [outer], [self._tensor(inner)])[0]

    def _tensor(self, info: TensorInfo) -> int:
        self.tensors.append(info)
        return len(self.tensors) - 1

    def _constant(self, array: Array) -> int:
        declared = TensorType(DataType.from_numpy(array.dtype), array.shape)
        return self._tensor(TensorInfo("", declared, array))

    def _copy(self, site: _Site) -> None:
        node, visit = site.node, site.visit
        moved = (tuple(_moved(each, visit)) for each in (node.inputs, node.outputs, node.operands))
        self._add(site, *moved, node.kernel, node.params, node.unsupported)

    def _join(
        self,
        site: _Site,
        kernel: type[Kernel[Any]] | None,
        params: object,
        operands: Operands,
        results: list[int] | None = None,
    ) -> list[int]:
        results = results or [self._tensor(TensorInfo(""))]
        given = tuple(operands)
        self._add(site, given, tuple(results), given, kernel, params, is_joint=True)
        return results

    def _add(self, site: _Site, *work: Any, is_joint: bool = False) -> None:
        """`work` is the rest of a node's fields, from its inputs on."""
        node = site.node
        # Reports call a node that has no name by its index, which is another here.
        name = node.name or str(node).removeprefix("operator ")
        identity = (len(self.nodes), node.path, node.operator, name)
        self.nodes.append(
            Copy(*identity, *work, original=node, visit=site.visit, is_joint=is_joint)
        )


def _expect(kind: type[Kind], taken: Fork | Trips | None) -> Kind:
    if not isinstance(taken, kind):
        raise OffRouteError("the route has other choices than the model")
    return taken


def _moved(tensors: Operands, visit: Visit) -> list[int | None]:
    return [None if each is None else visit.tensors[each] for each in tensors]


def _results(visit: Visit) -> list[int]:
    return [visit.tensors[each] for each in visit.graph.outputs]


def _split(body: Body, operands: Operands) -> tuple[Operands, Operands]:
    own = len(operands) - body.captures
    return operands[:own], operands[own:]


def _quantization(info: TensorInfo) -> AffineQuantization | None:
    return info.type.quantization if info.type else None
