import zlib

import numpy as np
import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name, so that each case has its own fixed draws."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))
