"""A torch module as the source of a decoder: it needs no cache, and reads the whole text."""

import inspect
from dataclasses import replace
from typing import Any

import numpy as np

from luci_interp.core import Model
from luci_interp.golden.data.roles import roles_of
from luci_interp.golden.verify.options import Question
from luci_interp.loaders.torch.calls import arguments_of, listed_samples

# Of two sequences, since torch.export may take a size of 1 for a fixed one.
_EXAMPLE = np.arange(10).reshape(2, 5)


def takes_tokens(model: Model | None) -> bool:
    """Whether it is a decoder with a cache."""
    if model is None:
        return False
    roles = roles_of(model)
    declared = None if roles.tokens is None else model.inputs[roles.tokens].type
    return bool(roles.carried and declared and declared.element_type.is_integer)


def with_examples(module: Any, question: Question) -> Question:
    """The user's, or else some token ids. Those without a cache ask the module for none."""
    samples = [[_EXAMPLE]] if question.inputs is None else listed_samples(question.inputs)
    if samples is None:
        return question
    # TorchScript's methods have no signature.
    is_python = inspect.ismethod(module.forward)
    parameters = list(inspect.signature(module.forward).parameters) if is_python else []

    def without_cache(sample: Any) -> Any:
        args, kwargs = arguments_of(sample)
        given = {*parameters[: len(args)], *kwargs}
        is_told = "use_cache" not in parameters or given & {"use_cache", "past_key_values"}
        return sample if is_told else (args, kwargs | {"use_cache": False})

    return replace(question, inputs=list(map(without_cache, samples)))
