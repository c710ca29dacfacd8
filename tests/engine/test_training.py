"""The trainer, on a regression that NumPy can follow step by step."""

import shutil
from dataclasses import replace

import jax
import numpy as np
import pytest

from wqjax.engine import checkpoints, programs
from wqjax.engine.devices import Layout
from wqjax.engine.members import Member
from wqjax.engine.training import Schedule, Trainer, train
from wqjax.engine.weights import Blueprint, flatten
from wqjax.models.dropout import dropout
from wqjax.models.layers import TaskDense

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 4)).astype("f")
DATA = (X, (X @ [1, -2, 0.5, 0] + 0.3 + RANDOM.normal(0, 0.5, 300)).astype("f"))
LINE = TaskDense(1, 4, 1, tied=True, rng=RANDOM)
BLUEPRINT = Blueprint.of(LINE)
SCHEDULE = Schedule(batch=16, steps_per_round=10, patience=3, averaging=0.9)


def squared_error(module, data, rows, noise):
    errors = module(dropout(data[0][rows], noise, "inputs")[None])[0, :, 0] - data[1][rows]
    return errors**2, errors * 0 + 1


def member(seed, **changes):
    return replace(Member(seed, flatten(LINE), np.arange(200), np.arange(200, 300), 40, 0.05, 0.01, 0.1), **changes)


def run(members, schedule=SCHEDULE, **options):
    return train(BLUEPRINT, squared_error, DATA, members, schedule, **options)


@pytest.mark.parametrize("root", [False, True])
def test_steps_follow_adamw(root):
    alone = member(1, rounds=2, dropout=0.0, validation_rows=np.arange(0))
    weights, first, second = alone.weights.astype(float), 0, 0
    for step, rows in enumerate(np.concatenate([alone.batches(n, 10, 16)[0] for n in range(2)]), 1):
        design = np.c_[np.ones(16), X[rows]]  # the bias comes first
        errors = design @ weights - DATA[1][rows]
        gradient = 2 * design.T @ errors / 16 / (2 * np.sqrt((errors**2).mean()) if root else 1)
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        direction = first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
        weights = weights - 0.05 * (direction + 0.01 * weights)
    np.testing.assert_allclose(run([alone], Schedule(16, 10, root=root)).weights[0], weights, atol=1e-4)


def test_an_epoch_visits_every_row_once():
    rows = np.concatenate([member(0).batches(n, 5, 8)[0].ravel() for n in range(10)])
    assert sorted(rows[:200]) == sorted(rows[200:]) == list(range(200))
    assert list(rows[:200]) != list(rows[200:])


@pytest.mark.parametrize("batched", [False, True], ids=["in turn", "vmap"])
def test_a_member_in_a_batch_matches_itself_alone(batched, monkeypatch):
    members = [
        member(0),
        member(1, learning_rate=0.2),
        member(2, dropout=0.4, train_rows=np.arange(90), rounds=6),
    ]
    alone = [run([each]) for each in members]
    if batched:  # as on an accelerator
        monkeypatch.setattr(Layout, "over_members", lambda _, function, *trees: jax.vmap(function)(*trees))
        programs.round_program.cache_clear()
    together = run(members)
    programs.round_program.cache_clear()
    assert len(set(together.rounds_run)) > 1
    for number, outcome in enumerate(alone):
        assert together.rounds_run[number] == outcome.rounds_run[0]
        np.testing.assert_allclose(together.weights[number], outcome.weights[0], atol=1e-5)


def test_early_stopping_keeps_the_best_round():
    outcome = run([member(0, learning_rate=0.3)])
    assert outcome.rounds_run[0] == outcome.best_round[0] + 3 < 40
    bias, *kernel = outcome.weights[0]
    held_out = ((X[200:] @ kernel + bias - DATA[1][200:]) ** 2).mean()
    assert held_out == pytest.approx(np.nanmin(outcome.validation_loss[0]), rel=1e-4)


@pytest.mark.parametrize("rate", [1e4, 1e30])
def test_a_diverging_member_is_reported_and_spoils_no_other(rate, caplog):
    outcome = run([member(0), member(1, learning_rate=rate), member(2)])
    assert outcome.diverged.tolist() == [False, True, False]
    assert "member 1 diverged" in caplog.text
    np.testing.assert_array_equal(outcome.weights[[0, 2]], run([member(0), member(1), member(2)]).weights[[0, 2]])


def test_padding_rows_count_for_nothing():
    groups = np.arange(200).reshape(50, 4)
    plain, padded = (
        run([member(0, train_rows=rows, dropout=0.0)]).weights
        for rows in (groups, np.pad(groups, ((0, 0), (0, 3)), constant_values=-1))
    )
    np.testing.assert_allclose(plain, padded, atol=1e-5)


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """A folder with the checkpoints of rounds 3 and 4."""
    monkeypatch.setattr(checkpoints.Checkpoints, "due", True)
    original = Trainer.run_round

    def crash_after_four(trainer):
        if trainer.round == 4:
            raise MemoryError
        original(trainer)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(Trainer, "run_round", crash_after_four)
        run([member(0), member(1)], folder=tmp_path / "saved")
    return tmp_path / "saved"


def assert_resumes_exactly(folder, caplog, step):
    caplog.set_level("INFO", "wqjax")
    resumed, whole = run([member(0), member(1)], folder=folder), run([member(0), member(1)])
    assert f"resuming after step {step}" in caplog.text
    for name, array in vars(whole).items():
        np.testing.assert_array_equal(getattr(resumed, name), array)


def test_a_moved_folder_resumes_exactly(interrupted, caplog):
    assert_resumes_exactly(shutil.move(interrupted, interrupted.with_name("moved")), caplog, 40)


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: bytes(len(data))])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(interrupted, caplog, damage):
    for path in (interrupted / "4").rglob("*"):
        if path.is_file() and path.parent.name == "state" and path.name == "0":
            path.write_bytes(damage(path.read_bytes()))
    assert_resumes_exactly(interrupted, caplog, 30)
    assert "is damaged" in caplog.text
