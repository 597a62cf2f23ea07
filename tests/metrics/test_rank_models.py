from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from cloudvigil.core.errors import InputError
from cloudvigil.metrics import holm, rank_models


def results(means, rows=20, decimals=6):
    noise = np.random.default_rng(0).normal(size=(rows, len(means)))
    return pd.DataFrame(noise + means, columns=list("abcde"[: len(means)])).round(decimals)


@pytest.mark.parametrize("decimals", [6, 0])
def test_it_equals_scipy_and_statsmodels_with_and_without_ties(decimals):
    table = results([0, 2, 0.5, 1], decimals=decimals)
    ranking = rank_models(table)
    assert list(ranking.mean_ranks.index) == ["b", "d", "c", "a"]
    expected = stats.rankdata(-table, axis=1).mean(axis=0)
    np.testing.assert_allclose(ranking.mean_ranks[table.columns], expected)
    friedman = stats.friedmanchisquare(*table.to_numpy().T)
    assert (ranking.friedman_statistic, ranking.friedman_p) == pytest.approx(tuple(friedman))

    pairs = list(combinations(table, 2))
    raw = [stats.wilcoxon(table[a], table[b]).pvalue for a, b in pairs]
    for (a, b), p in zip(pairs, multipletests(raw, method="holm")[1], strict=True):
        assert ranking.pairwise_p.loc[a, b] == ranking.pairwise_p.loc[b, a] == pytest.approx(p)


@pytest.mark.parametrize("rows", [2, 5, 8, 14])
@pytest.mark.parametrize("decimals", [6, 0])
def test_few_rows_get_scipys_exact_p_value(rows, decimals):
    table = results([0, 0.7], rows, decimals)
    expected = stats.wilcoxon(table["a"], table["b"]).pvalue
    assert rank_models(table).pairwise_p.loc["a", "b"] == pytest.approx(expected)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_never_lowers_a_p_value_nor_passes_bonferroni(p_values):
    adjusted = holm([np.nan, *p_values])
    assert np.isnan(adjusted[0])
    assert (adjusted[1:] >= p_values).all()
    assert (adjusted[1:] <= np.minimum(np.multiply(p_values, len(p_values)), 1)).all()


def test_cliques_overlap_and_leave_out_a_model_that_differs_from_all():
    swing = np.tile([3, -3], 10)
    table = {"a": [10] * 20, "b": 9.5 + swing, "c": [9] * 20, "d": [0] * 20}
    assert rank_models(table).cliques == [("a", "b"), ("b", "c")]


def test_one_bar_joins_all_unless_friedmans_test_is_significant():
    # b always beats c narrowly, but a jumps between first and last.
    ranking = rank_models({"a": [9, -9] * 5, "b": 1 + np.arange(10) / 10, "c": [0] * 10})
    assert ranking.pairwise_p.loc["b", "c"] < 0.05 < ranking.friedman_p
    assert ranking.cliques == [("b", "a", "c")]


def test_two_models_get_the_sign_test_and_errors_rank_upwards():
    ranking = rank_models({"slow": [2] * 8 + [0] * 2, "fast": [1] * 10}, higher_is_better=False)
    assert ranking.mean_ranks.to_dict() == {"fast": 1.2, "slow": 1.8}
    assert ranking.friedman_p == pytest.approx(stats.chisquare([8, 2]).pvalue)


@pytest.mark.parametrize("higher_is_better", [True, False])
def test_a_missing_result_ranks_last_and_an_empty_row_is_left_out(higher_is_better):
    table = {"fails": [np.nan] * 8, "also fails": [np.nan] * 8, "works": [*range(7), np.nan]}
    ranking = rank_models(table, higher_is_better)
    assert ranking.mean_ranks.to_dict() == {"works": 1, "fails": 2.5, "also fails": 2.5}
    assert ranking.count == 7
    assert ranking.pairwise_p.loc["works", "fails"] == pytest.approx(3 * 2 / 2**7)


def test_equal_models_do_not_differ():
    ranking = rank_models({"a": [1, 2], "b": [1, 2]})
    assert (ranking.friedman_p, ranking.cliques) == (1, [("a", "b")])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"a": [1, 2]}, "two or more models"),
        ({"a": [np.nan], "b": [np.nan]}, "two or more models"),
        ({"a": ["good"], "b": [1]}, "table of numbers"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a' comes twice"),
    ],
)
def test_bad_tables_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        rank_models(table)
