"""A program written against a release keeps working."""

import json
from pathlib import Path

import pytest

from tests.released.surface import describe

RELEASED = json.loads(Path(__file__).with_name("surface.json").read_text())


@pytest.fixture(scope="module")
def current():
    return describe()


def test_every_released_name_and_command_is_still_there(current):
    assert RELEASED.keys() - current.keys() == set()


def test_each_keeps_its_parameters_members_and_flags(current):
    lost = {name: set(facts).difference(current[name]) for name, facts in RELEASED.items()}
    assert {name: facts for name, facts in lost.items() if facts} == {}


def test_nothing_new_must_be_given(current):
    added = {name: set(current[name]).difference(facts) for name, facts in RELEASED.items()}
    assert [(name, f) for name, facts in added.items() for f in facts if f.endswith("!")] == []
