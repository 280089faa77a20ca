import io
import pickle

import ml_dtypes
import numpy as np

from luci_interp.golden.workers.isolation import Child
from luci_interp.golden.workers.sharing import send

LARGE = np.arange(3 << 20).astype(ml_dtypes.bfloat16).reshape(3, -1).T


def test_a_large_array_goes_by_a_file_that_does_not_stay(tmp_path):
    pipe = io.BytesIO()
    send({"x": LARGE}, pipe, str(tmp_path))
    assert len(pipe.getvalue()) < 1000
    np.testing.assert_array_equal(pickle.loads(pipe.getvalue())["x"], LARGE, strict=True)
    assert not list(tmp_path.iterdir())


def test_the_pipe_serves_where_no_file_can_be_written(tmp_path):
    pipe = io.BytesIO()
    send(LARGE, pipe, str(tmp_path / "gone"))
    np.testing.assert_array_equal(pickle.loads(pipe.getvalue()), LARGE, strict=True)


def test_a_child_takes_and_gives_large_arrays():
    np.testing.assert_array_equal(Child("a child").call(np.negative, LARGE), -LARGE)
