import base64
import io
import re

import ml_dtypes
import numpy as np
import pytest
from PIL import Image

from luci_interp.golden.report.page.colours import NOT_FINITE
from luci_interp.golden.report.page.evidence import illustrate
from luci_interp.golden.report.page.planes import MOST_CELLS
from luci_interp.golden.report.records import Evidence

pytestmark = pytest.mark.filterwarnings("error")


def draw(golden, converted, channels_first=True):
    return illustrate(Evidence("y", np.asarray(golden), np.asarray(converted)), channels_first)


def pixels(pictures):
    """Golden, converted, their difference and, of several planes, the largest difference."""
    addresses = [each.image for group in pictures.groups for each in group.maps]
    files = [io.BytesIO(base64.b64decode(address.partition(",")[2])) for address in addresses]
    return [np.asarray(Image.open(file).convert("RGBA")) for file in files]


def heights(outline):
    return [100 - float(level) for level in re.findall(r"([\d.]+)H", outline)[:-1]]


@pytest.mark.parametrize("channels_first", [True, False])
@pytest.mark.parametrize(
    "shape",
    [
        (),
        (1,),
        (10,),
        (50_021,),
        (1, 1000),
        (5000, 3),
        (2, 7, 5),
        (1, 64, 1, 1),
        (1, 1, 40, 8),
        (2, 3, 201, 333),
        (2, 3, 4, 5, 6),
    ],
)
def test_one_wrong_element_shows_under_the_ring(rng, shape, channels_first):
    golden = rng.normal(size=shape)
    converted, place = golden.copy(), tuple(int(rng.integers(size)) for size in shape)
    converted[place] += 1
    pictures = draw(golden, converted, channels_first)
    left, right, error, *_ = pixels(pictures)
    rows, columns = error.shape[:2]
    ringed = [int(pictures.ring[1] / 100 * rows), int(pictures.ring[0] / 100 * columns)]
    assert max(rows, columns) <= MOST_CELLS
    assert np.argwhere(error[..., 3] == 255).tolist() == [ringed]
    assert np.argwhere((left != right).any(axis=2)).tolist() == [ringed]
    assert pictures.worst.place == f"[{','.join(map(str, place))}]"


@pytest.mark.parametrize(
    ("channels_first", "axes", "caption"),
    [
        (True, (0, 1, 2, 3), "[0,2,:,:], the worst of 4 channels; axis 2 runs down"),
        (False, (0, 2, 3, 1), "[0,:,:,2], the worst of 4 channels; axis 1 runs down"),
    ],
)
def test_the_worst_channel_is_shown_beside_the_largest_of_all(channels_first, axes, caption):
    converted = np.zeros((1, 4, 5, 6))
    converted[0, 2, 1, 3], converted[0, 0, 4, 0] = 2, -1
    converted = converted.transpose(axes)
    pictures = draw(np.zeros_like(converted), converted, channels_first)
    *_, error, largest = pixels(pictures)
    assert caption in pictures.caption
    assert np.argwhere(error[..., 3]).tolist() == [[1, 3]]
    assert np.argwhere(largest[..., 3]).tolist() == [[1, 3], [4, 0]]
    assert largest[1, 3, :3].argmax() == 0, "too high is red"
    assert largest[4, 0, :3].argmax() == 2, "too low is blue"
    assert heights(pictures.charts[-1].outlines["difference"]) == [50, 0, 100, 0]


def test_both_tensors_share_one_scale():
    pictures = draw([0.0, 1, 2], [0.0, 2, 4])
    golden, converted, _ = pixels(pictures)
    span = pictures.groups[0].scale.span
    assert (span.low, span.high) == (0, 4)
    assert golden[0, 2].tolist() == converted[0, 1].tolist() != converted[0, 2].tolist()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_what_is_not_finite_survives_shrinking(rng, value):
    golden = rng.normal(size=(300, 300))
    golden[50, 50] = value
    converted = golden.copy()
    converted[201, 102] = value
    pictures = draw(golden, converted)
    assert [(image == NOT_FINITE).all(axis=2).sum() for image in pixels(pictures)] == [1, 2, 1]
    assert pictures.not_finite == (1, 2)


def test_a_bin_of_one_shows_beside_a_bin_of_a_million():
    converted = np.zeros(10**6)
    converted[5] = 1
    bars = heights(draw(np.zeros(10**6), converted).charts[1].outlines["difference"])
    assert np.flatnonzero(bars).tolist() == [len(bars) // 2, len(bars) - 1]
    assert bars[-1] >= 5


@pytest.mark.parametrize(
    ("golden", "converted"),
    [
        ([False, False], [False, True]),
        (np.int8([0, -128]), np.int8([0, 127])),
        (np.array([0, 1], ml_dtypes.bfloat16), np.array([0, 2], ml_dtypes.bfloat16)),
        ([0, 1j], [0, 2j]),
        ([-1.7e308, 1.7e308], [-1.7e308, 0]),
        ([0, 1e-310], [0, 0.0]),
        ([np.nan, np.nan], [np.nan, np.inf]),
    ],
)
def test_any_numbers_are_drawn(golden, converted):
    pictures = draw(golden, converted)
    assert np.count_nonzero(pixels(pictures)[2][..., 3]) == 1
    assert pictures.worst.place.startswith("[1")


@pytest.mark.parametrize("tensor", [np.zeros((0, 3)), np.array(["a"], object)])
def test_a_tensor_without_numbers_has_no_pictures(tensor):
    assert draw(tensor, tensor) is None
