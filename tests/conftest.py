import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from birnn_ref import HMM, _compiling

os.environ["KERAS_BACKEND"] = "torch"

# Compiled loops trust the types of their arguments. Here numba checks them at every call.
_compiling._entrance = lambda dispatcher: dispatcher

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None,
    suppress_health_check=[HealthCheck.too_slow],
)  # fmt: skip
settings.load_profile("seeded")


@pytest.fixture
def sticky():
    return HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], [[0.8, 0.2], [0.2, 0.8]])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def many_threads(monkeypatch):
    """Share even small jobs among three threads, whatever the machine has."""
    monkeypatch.setattr("birnn_ref.chain._threads.available", lambda: 3)
    monkeypatch.setattr("birnn_ref.chain._threads.WORK_PER_THREAD", 1000)
