"""The default estimator: multi-task networks, blended with boosted trees as validation favours."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from wqjax.estimation.distribution import LEVELS, Histograms, calibrated, fit_calibration
from wqjax.estimation.networks import Networks, fit_networks
from wqjax.estimation.scaling import Scaling
from wqjax.estimation.splits import Split, make_folds
from wqjax.estimation.trees import Trees, fit_trees
from wqjax.indices import doe
from wqjax.models.index_network import Evidence, draws_per_row, thin
from wqjax.storage.models import read_model, save_model_alone

KIND = "index-estimator"
# A pattern of missing inputs is familiar if this many training samples, and this share of them, had it.
FAMILIAR_SAMPLES, FAMILIAR_SHARE = 20, 0.005
# Classes are weighted by their rarity down to this share, so that a very unlikely class is not named.
RAREST_SHARE = 0.05
# A fold needs no more than about this many independent samples. With that many to spare, two members do as well.
FOLD_SAMPLES, USUAL_FOLDS, FEWEST_FOLDS = 2_500, 4, 2


class Estimates(NamedTuple):
    """`classes` and `probabilities` follow `doe.CLASSES`."""

    value: Float[np.ndarray, " sample"]
    quantiles: Float[np.ndarray, "sample level"]
    classes: Int[np.ndarray, " sample"]
    probabilities: Float[np.ndarray, "sample 5"]
    sub_indices: Float[np.ndarray, "sample 6"]


class IndexEstimator(RegressorMixin, BaseEstimator):
    """Estimates the DOE index, with its distribution and sub-indices, from inputs of which any may be NaN.

    Each of some folds of the samples is held out from one network and one set of trees, to stop
    their training, weigh them against each other and calibrate the distribution. Estimates average them all.

    Args:
        trees: Blend with XGBoost. Without it, this is the JAX network alone.
        folds: Their number: by default 4, or 2 with over 20,000 ungrouped samples, where each holds about 2,500.
        steps: The most training steps for a network.
    """

    def __init__(
        self,
        *,
        trees: bool = True,
        folds: int | None = None,
        width: int = 128,
        depth: int = 3,
        steps: int = 2000,
        random_state: int = 0,
    ) -> None:
        self.trees, self.folds, self.random_state = trees, folds, random_state
        self.width, self.depth, self.steps = width, depth, steps

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        usual: Any = None,
        sub_indices: Any = None,
        groups: Any = None,
        checkpoints: Path | None = None,
    ) -> Self:
        """Learn the index `y`, and with `sub_indices` (samples by six) those too.

        `usual`, shaped like `X`, has each input's usual level at the sample's station.
        Samples of one of `groups` stay in one fold: pass stations to calibrate for unseen stations.
        Training is saved in, and resumed from, the folder `checkpoints`.
        """
        inputs, index = validate_data(
            self, X, y, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=self.folds or USUAL_FOLDS
        )
        seed, index = self.random_state, index.astype(np.float64)
        folds = self._folds(np.arange(len(index)) if groups is None else np.asarray(groups))
        parts = np.full((len(index), len(doe.WEIGHTS)), np.nan) if sub_indices is None else sub_indices
        self.scaling_ = Scaling.fit(inputs)
        evidence = self._evidence(inputs, usual)
        gaps, counts = np.unique(_gaps(evidence), axis=0, return_counts=True)
        enough = min(max(FAMILIAR_SAMPLES, FAMILIAR_SHARE * len(index)), int(counts.max()))
        self.known_gaps_ = gaps[counts >= enough]
        evidence = evidence._replace(withheld=~self._familiar(evidence))
        with ThreadPoolExecutor(1) as meanwhile:
            trees = meanwhile.submit(fit_trees, evidence, index, folds, seed) if self.trees else None
            self.networks_ = fit_networks(
                evidence,
                np.column_stack([index, parts]),
                folds,
                width=self.width,
                depth=self.depth,
                steps=self.steps,
                seed=seed,
                checkpoints=checkpoints,
            )
        self.trees_ = trees.result() if trees else None
        # Rare classes matter as much as common ones, and the most probable class would seldom be one of them.
        class_counts = np.bincount(doe.classify(index), minlength=len(doe.CLASSES))
        self.class_weights_ = np.maximum(class_counts, RAREST_SHARE * len(index)) ** -0.5
        self._validate_on(evidence, index, folds)
        return self

    def predict(self, X: Any, usual: Any = None) -> Float[np.ndarray, " sample"]:
        return self.estimate(X, usual, levels=()).value

    def estimate(
        self, X: Any, usual: Any = None, *, levels: Sequence[float] = (0.1, 0.9), withheld: bool = False
    ) -> Estimates:
        """The index, its quantiles at `levels`, its class, the chance of each class and the sub-indices.

        Set `withheld` where a test was dropped altogether, so that its absence is not taken as information.
        """
        check_is_fitted(self)
        inputs = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
        evidence = self._evidence(inputs, usual)
        familiar = self._familiar(evidence) & (not withheld)
        outputs = self.networks_.apply(evidence._replace(withheld=~familiar))
        trees = self.trees_.apply(evidence) if self.trees_ else outputs.mean
        shift = self.tree_weight_ * familiar * (trees - outputs.mean)
        histograms = Histograms(outputs.histogram, self.networks_.edges, shift)

        quantiles = np.empty((len(inputs), len(levels)))
        for column, level in enumerate(levels):
            own_levels = np.where(familiar, *(np.interp(level, LEVELS, each) for each in self.calibrations_))
            quantiles[:, column] = histograms.quantile(own_levels)
        below = np.column_stack([histograms.below(floor) for floor in doe.CLASS_FLOORS])
        below = np.where(familiar[:, None], *(calibrated(below, each) for each in self.calibrations_))
        probabilities = abs(np.diff(below, axis=1, prepend=1, append=0))
        return Estimates(
            value=(outputs.mean + shift).clip(0, 100),
            quantiles=quantiles.clip(0, 100),
            classes=(probabilities * self.class_weights_).argmax(axis=1),
            probabilities=probabilities,
            sub_indices=outputs.sub_indices.clip(0, 100),
        )

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write a folder that `IndexEstimator.load` opens."""
        save_model_alone(Path(path), KIND, KIND, self.to_dict(), overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return read_model(Path(path), KIND, cls.from_dict)

    def to_dict(self) -> dict[str, Any]:
        check_is_fitted(self)
        return {
            "parameters": self.get_params(),
            "names": list(getattr(self, "feature_names_in_", [])),
            "scaling": self.scaling_._asdict(),
            "networks": self.networks_.to_dict(),
            "trees": self.trees_.to_dict() if self.trees_ else None,
            "tree_weight": self.tree_weight_,
            "known_gaps": self.known_gaps_,
            "class_weights": self.class_weights_,
            "calibrations": self.calibrations_,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        self = cls(**stored["parameters"])
        self.scaling_ = Scaling(**stored["scaling"])
        self.n_features_in_ = len(self.scaling_.floor)
        if stored["names"]:
            self.feature_names_in_ = np.array(stored["names"], object)
        self.networks_ = Networks.from_dict(stored["networks"], self.width, self.depth, self.n_features_in_)
        self.trees_ = Trees.from_dict(stored["trees"]) if stored["trees"] else None
        self.known_gaps_, self.calibrations_ = stored["known_gaps"], stored["calibrations"]
        self.tree_weight_, self.class_weights_ = stored["tree_weight"], stored["class_weights"]
        return self

    def _folds(self, groups: np.ndarray) -> list[Split]:
        available = len(np.unique(groups)) // FOLD_SAMPLES
        count = self.folds or (FEWEST_FOLDS if available >= 2 * USUAL_FOLDS else USUAL_FOLDS)
        return make_folds(groups, max(count, available), self.random_state)[:count]

    def _evidence(self, inputs: Float[np.ndarray, "sample input"], usual: Any) -> Evidence:
        usual = np.full(inputs.shape, np.nan) if usual is None else np.asarray(usual, np.float64)
        return Evidence(
            self.scaling_.standardise(inputs), self.scaling_.standardise(usual), np.zeros(len(inputs), bool)
        )

    def _familiar(self, evidence: Evidence) -> Bool[np.ndarray, " sample"]:
        """Whether training had samples with the same gaps. Trees take an arbitrary branch at a new gap."""
        as_bytes = f"S{self.known_gaps_.shape[1]}"
        return np.isin(_gaps(evidence).view(as_bytes), self.known_gaps_.view(as_bytes)).ravel()

    def _validate_on(self, evidence: Evidence, index: Float[np.ndarray, " sample"], folds: list[Split]) -> None:
        """Set the trees' weight, and one calibration for familiar gaps and another for new ones."""
        draws = np.random.default_rng(self.random_state).random((len(index), draws_per_row(evidence)))
        thinned = thin(evidence, draws, 1.0)
        shares = np.empty((2, len(index), len(self.networks_.edges) - 1))
        network, trees = np.empty((2, len(index)))
        for member, (_, held) in enumerate(folds):
            network[held], _, shares[0, held] = self.networks_.apply(evidence.take(held), member)
            shares[1, held] = self.networks_.apply(thinned.take(held), member).histogram
            trees[held] = self.trees_.apply(evidence.take(held), member) if self.trees_ else network[held]
        held = np.concatenate([fold.test for fold in folds])
        index, network, trees, shares = index[held], network[held], trees[held], shares[:, held]
        disagreement = np.where(evidence.withheld[held], 0, trees - network)
        least_squares = np.linalg.lstsq(disagreement[:, None], index - network)[0]
        self.tree_weight_ = float(least_squares[0].clip(0, 1))
        shifts = [self.tree_weight_ * disagreement, np.zeros(len(index))]
        ranks = [
            Histograms(each, self.networks_.edges, shift).below(index)
            for each, shift in zip(shares, shifts, strict=True)
        ]
        self.calibrations_ = np.stack([fit_calibration(each) for each in ranks])


def _gaps(evidence: Evidence) -> UInt8[np.ndarray, "sample byte"]:
    """Which inputs each sample lacks, and whether it lacks earlier visits, as packed bits."""
    flags = np.column_stack([np.isnan(np.asarray(evidence.values)), np.isnan(np.asarray(evidence.usual)).all(axis=1)])
    return np.ascontiguousarray(np.packbits(flags, axis=1))
