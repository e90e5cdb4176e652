import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import linalg, stats
from statsmodels.stats.anova import AnovaRM

from harness.scoring.anova import two_way_anova


def effects(scores):
    return two_way_anova(scores, "matrix", "metric", "a", "b")


def simulated(rng, papers=30, models=2, prompts=8):
    """Each model suits some papers better, and none is better overall."""
    shapes = [(papers, 1, 1), (papers, models, 1), (papers, models, prompts)]
    return sum(rng.normal(0, sd, shape) for sd, shape in zip((2.5, 2, 1), shapes, strict=True))


def test_it_equals_statsmodels_repeated_measures():
    scores = simulated(np.random.default_rng(0), 12, 3, 4) + np.arange(4) / 2
    rows = pd.DataFrame([(*at, score) for at, score in np.ndenumerate(scores)], columns=["paper", "a", "b", "score"])
    expected = AnovaRM(rows, "score", "paper", ["a", "b"]).fit().anova_table
    for effect, (f, df, error_df, _) in zip(effects(scores), expected.to_numpy(), strict=True):
        assert (effect.f, effect.df, effect.error_df) == approx((f, df, error_df))
        assert effect.p == approx(stats.f.sf(f, df * effect.epsilon, error_df * effect.epsilon))
        assert effect.partial_eta_squared == approx(f * df / (f * df + error_df))


def test_the_correction_is_greenhouse_and_geissers():
    scores = simulated(np.random.default_rng(1), 20, 2, 4) * np.array([1, 1, 1, 5])
    roots = linalg.eigvalsh(np.cov(linalg.helmert(4) @ scores.mean(axis=1).T))
    assert effects(scores)[1].epsilon == approx(roots.sum() ** 2 / (3 * (roots**2).sum()))


def test_two_models_get_the_paired_t_test():
    scores = simulated(np.random.default_rng(2))
    assert effects(scores)[0].p == approx(stats.ttest_rel(*scores.mean(axis=2).T).pvalue)


def test_a_model_effect_that_is_not_there_is_found_one_time_in_twenty():
    rng = np.random.default_rng(3)
    assert np.mean([effects(simulated(rng))[0].p < 0.05 for _ in range(1000)]) == approx(0.05, abs=0.02)


def test_papers_without_every_score_are_left_out():
    scores = simulated(np.random.default_rng(4))
    scores[0, 1, 2] = np.nan
    assert effects(scores) == effects(scores[1:])
    with pytest.raises(ValueError, match="two papers"):
        effects(scores[:2])


def test_systems_that_all_score_alike_have_no_test():
    alike = np.broadcast_to(np.random.default_rng(5).random((9, 1, 1)), (9, 2, 3))
    assert [(effect.f, effect.p) for effect in effects(alike)] == [(None, None)] * 3
