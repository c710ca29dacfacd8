import pytest

from wqjax import hardware
from wqjax.engine import programs, training


@pytest.fixture
def as_accelerator(monkeypatch):
    """Call it to take an accelerator's paths through the code, on any device."""

    def switch():
        monkeypatch.setattr(hardware, "_device_kind", lambda mesh: "gpu")
        for name in ("round_program", "validation_program"):
            monkeypatch.setattr(training, name, getattr(programs, name).__wrapped__)

    return switch
