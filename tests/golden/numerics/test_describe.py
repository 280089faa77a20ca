import numpy as np
import pytest

from luci_interp.golden.numerics.describe import locate_error


@pytest.mark.parametrize(
    ("place", "said"),
    [
        (np.s_[:, 16:24], "in channels 16 to 23"),
        (np.s_[:, 8:], "in channels 8 to 31"),
        (np.s_[:, [0, 1, 2, 3, 9, 20, 21, 22]], "in channels 0 to 3, 9, 20 to 22"),
        (np.s_[:, [4, 9]], "in channels 4, 9"),
        (np.s_[:, :, 5:12], "at positions 5 to 11 of axis 2"),
        (np.s_[:, ::2], "everywhere"),
        (np.s_[:, 1:], "everywhere"),
    ],
)
def test_runs_of_channels_and_positions_are_named(place, said):
    wrong = np.zeros((1, 32, 16, 16), bool)
    wrong[place] = True
    assert locate_error(wrong, channels_first=True) == said
