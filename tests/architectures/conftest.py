"""These need no GPU. `tools/test-cuda13` runs them again with CUDA 13's wheels."""

import pytest

TARGETS = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]


@pytest.fixture(params=TARGETS)
def target(request):
    return request.param


@pytest.fixture
def targets():
    """All at once, for a test whose front end is slow: parallel workers would each repeat it."""
    return TARGETS
