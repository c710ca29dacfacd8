import sys

import pytest

import wqjax
from wqjax.experiments.config import ExperimentConfig
from wqjax.experiments.period import Period
from wqjax.experiments.plan import Plan


def plan(rivers, **settings):
    made = Plan.of(ExperimentConfig.resolve({"targets": ["DO", "pH"]}, settings), rivers)
    made.check()
    return made


def treatment(rivers, **settings):
    steps = [step for step in plan(rivers, **settings).rankings[""] if not step.contestant.added]
    networks = [step.config_at(point).network for step in steps for point in step.points]
    return [(each.pretrained, each.tied) for each in networks]


def test_what_one_network_cannot_have_the_others_go_without(rivers):
    assert treatment(rivers, models=["soft:mlp", "gated-hidden:mlp", "ridge"]) == [(True, True)] * 3
    assert treatment(rivers, models=["hard:mlp", "gated-hidden:mlp"]) == [(False, True)] * 2
    assert treatment(rivers, models=["none:mlp", "gated-hidden:mlp"]) == [(True, False)] * 2
    assert treatment(rivers, grid={"network.width": [32, 64]}) == [(False, True)] * 2
    assert treatment(rivers, search={"network.width": {"low": 32, "high": 64}}) == [(False, True)]


def test_the_user_may_choose_otherwise(rivers):
    assert treatment(rivers, models=["hard:mlp", "soft:mlp"], network={"pretrained": True})[1] == (True, True)
    ablation = [{"name": "without", "network.pretrained": False}, {"name": "with"}]
    assert treatment(rivers, models=ablation) == [(False, True), (True, True)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": [{"model": "ridge", "network.width": 8}, "gru"]}, "ridge would ignore network.width"),
        ({"models": ["ridge", "climatology"], "training.steps": 9}, "Every model would ignore training.steps"),
        ({"model": "hard:mlp", "training": {"optimizer": "adam", "weight_decay": 1}}, "ignore training.weight_decay"),
        ({"models": [{"model": "none:mlp", "grid": {"network.tied": [True, False]}}]}, "ignore network.tied"),
        ({"models": [{"model": "gate:mlp", "network.pretrained": True}]}, "ignore network.pretrained"),
        ({"baseline.alpha": 1}, "ignore baseline"),
        ({"model": "quantile-xgboost", "baseline.depth": 1}, "unknown config key 'depth'"),
        ({"grid": {"seed": [1, 2]}}, "seed cannot be in a grid"),
        ({"search": {"horizon": [1, 2]}}, "horizon cannot be chosen"),
        ({"search": {"training.dropout": 0.1}}, "needs a list of values, or a range"),
        ({"hold_out": "basin"}, "there is no 'basin'"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(rivers, settings, message):
    with pytest.raises(wqjax.InputError, match=message):
        plan(rivers, **settings)


def test_a_shared_grid_applies_to_the_models_that_read_it(rivers):
    steps = plan(rivers, models=["ridge", "gru"], grid={"training.learning_rate": [0.1, 0.2]}).rankings[""]
    assert [len(step.points) for step in steps] == [1, 2, 1]


def test_each_horizon_has_a_ranking_of_its_own(rivers, tmp_path):
    found = wqjax.train({"grid": {"horizon": [1, 4]}}, model="climatology", data=rivers, out=tmp_path)
    assert found.ranking["study"].tolist() == ["horizon 1"] * 2 + ["horizon 4"] * 2
    assert found.scores.groupby("study")["horizon"].agg(set).tolist() == [{1}, {4}]
    assert "up to 4 weeks ahead" in (tmp_path / "report.html").read_text()
    with pytest.raises(wqjax.InputError, match="several rankings"):
        wqjax.load(tmp_path)


def test_an_edit_to_a_users_code_is_not_taken_for_the_finished_run(rivers, tmp_path, monkeypatch, fitted):
    monkeypatch.chdir(tmp_path)
    config = {"training": {"loss": "edited:loss"}, "models": ["gru", "climatology"]}

    def train(power, **options):
        (tmp_path / "edited.py").write_text(f"def loss(a, b):\n    return (a - b) ** {power}\n")
        monkeypatch.delitem(sys.modules, "edited", raising=False)
        wqjax.train(config, data=rivers, out="run", **options)

    fit = Period.fit  # which is watched; the network need not train
    monkeypatch.setattr(Period, "fit", lambda *given: [None] if given[1][0].is_network else fit(*given))
    train(2)
    with pytest.raises(wqjax.InputError, match=r"other settings \(code\)"):
        train(4.0)
    fitted.clear()
    train(4.0, overwrite=True)
    assert len(list(tmp_path.glob("run/trials/gru-*"))) == 2 and not fitted
