import random
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy import stats

from toolhone.verdict import statistics
from toolhone.verdict.power import cases_to_prove
from toolhone.verdict.statistics import gain, sign_flip_p


def changes(seed, count):
    draw = random.Random(seed)
    return [Fraction(draw.randint(-2, 3), draw.choice([3, 3, 4, 7])) for _ in range(count)]


@pytest.mark.parametrize("seed", range(30))
def test_the_p_value_equals_brute_force_enumeration(seed):
    deltas = changes(seed, seed % 10)
    flips = [
        sum(s * c for s, c in zip(signs, deltas, strict=True))
        for signs in product([1, -1], repeat=len(deltas))
    ]
    assert sign_flip_p(deltas) == Fraction(sum(total >= sum(deltas) for total in flips), len(flips))


@pytest.mark.parametrize("seed", range(5))
def test_the_p_value_equals_scipys_permutation_test(seed):
    deltas = changes(seed, 12)
    theirs = stats.permutation_test(
        (np.array([int(c * 84) for c in deltas]),),
        np.sum,
        permutation_type="samples",
        alternative="greater",
        n_resamples=np.inf,
    )
    assert float(sign_flip_p(deltas)) == pytest.approx(theirs.pvalue)


def test_equal_changes_give_the_binomial_tail_at_any_size():
    p = sign_flip_p([1] * 2600 + [-1] * 2400 + [0] * 9000)
    assert float(p) == pytest.approx(stats.binomtest(2600, 5000, alternative="greater").pvalue)


def test_two_cases_up_by_a_third_give_a_quarter_not_zero():
    assert sign_flip_p([Fraction(1, 3)] * 2) == Fraction(1, 4)


def test_monte_carlo_is_repeatable_and_close_to_the_exact_value(monkeypatch):
    deltas = [change - Fraction(1, 14) for change in changes(1, 80)]
    exact = sign_flip_p(deltas)
    monkeypatch.setattr(statistics, "_EXACT_BIT_STEPS", 0)
    assert sign_flip_p(deltas) == sign_flip_p(deltas[::-1]) != exact
    assert float(sign_flip_p(deltas)) == pytest.approx(float(exact), abs=0.004)


def test_an_interval_has_width_even_when_no_case_changes():
    no_change = gain([0] * 40, Fraction(1))
    assert no_change.low < 0 == no_change.estimate < no_change.high


@pytest.mark.parametrize("size", [0.05, 0.2, 0.5])
def test_the_promised_number_of_cases_proves_a_gain_about_four_times_in_five(size):
    # Six fixed cases and no broken one are the fewest that reach 0.025.
    assert 0.75 <= stats.binom.sf(5, cases_to_prove(size, noise=0), size) <= 0.9
