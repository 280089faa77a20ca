"""The public test files, which live beside the checkout and not in it."""

from pathlib import Path

import numpy as np
import pytest

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"

needs_shared_data = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")


def shared(pattern):
    """Parameters for the paths that match; without the folder, one that skips and says so."""
    if not DATA.is_dir():
        return [pytest.param(None, marks=needs_shared_data)]
    paths = sorted(DATA.glob(pattern))
    assert paths, f"nothing matches {pattern}"
    return [pytest.param(path, id=path.relative_to(DATA).as_posix()) for path in paths]


def read_arrays(path):
    """The arrays of a case's `inputs.npz` or `expected.npz`, in order."""
    with np.load(path) as arrays:
        return [arrays[str(position)] for position in range(len(arrays))]
