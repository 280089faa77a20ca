"""What each layer costs: how close the outputs stay when it alone is rounded."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from luci_interp.golden.lossy.cost.parts import LossyLayer
from luci_interp.golden.lossy.cost.simulation import Recipe, Simulation
from luci_interp.golden.lossy.cost.trials import Trials

_WORK, _MOST_ROWS = 2e8, 32
# However large the model is. A trial is half a run on average.
_FEWEST_TRIALS, _FIRST_GROUPS = 40, 12
_LEAST_FLOOR = 20.0


class Cost(NamedTuple):
    layer: LossyLayer
    sqnr_db: float
    # How many layers were rounded together for that figure.
    among: int = 1

    @property
    def noise(self) -> float:
        """As a share of the output's power."""
        return float(10 ** (-self.sqnr_db / 10) / self.among)


def rank_layers(trials: Trials) -> list[Cost]:
    """Costliest first. With too many to try each, the costliest runs of layers are halved.

    Empty if the outputs are far off without any rounding, which would hide the costs.
    """
    simulation, layers = trials.simulation, trials.simulation.parts.layers
    left = max(_FEWEST_TRIALS, int(_WORK / trials.work_of_a_run))
    samples = trials.samples_for(_WORK / len(layers), _MOST_ROWS)
    (floor,) = trials.measure([simulation.in_float], samples, near=simulation.in_float)
    if floor.sqnr_db < _LEAST_FLOOR:
        return []

    def measured(whole: Sequence[LossyLayer], count: int) -> list[list[Cost]]:
        ends = [len(whole) * at // count for at in range(count + 1)]
        groups = [whole[start:end] for start, end in itertools.pairwise(ends)]
        recipes = [_rounding_only(simulation, group) for group in groups]
        figures = trials.measure(recipes, samples, near=simulation.in_float)
        return [
            [Cost(layer, found.sqnr_db, len(group)) for layer in group]
            for group, found in zip(groups, figures)
        ]

    groups = measured(layers, len(layers) if len(layers) <= left else _FIRST_GROUPS)
    for _ in range((left - len(groups)) // 2):
        costliest = max((g for g in groups if g[1:]), key=lambda g: g[0].noise, default=None)
        if costliest is None:
            break
        groups.remove(costliest)
        groups += measured([each.layer for each in costliest], 2)
    return sorted((each for group in groups for each in group), key=lambda cost: -cost.noise)


def _rounding_only(simulation: Simulation, layers: Sequence[LossyLayer]) -> Recipe:
    stored = {part for layer in layers for part in layer.weighted}
    return Recipe(
        {each: each.grid for layer in layers for each in layer.ranges},
        {part: how for part, how in simulation.in_float.stand_ins.items() if part not in stored},
    )
