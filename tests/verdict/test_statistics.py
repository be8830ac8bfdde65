import random
import sys
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy import stats

from toolhone.verdict import statistics
from toolhone.verdict.statistics import ALPHA, Gain, gain, largest_p_within, p_in_words, sign_flip_p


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


def test_the_level_is_one_fortieth():
    assert Fraction(1, 40) == ALPHA


@pytest.mark.parametrize(
    ("p", "words"),
    [(0.0000999, "p < 0.0001"), (0.0001, "p = 0.0001"), (Fraction(1, 64), "p = 0.016")],
)
def test_a_p_below_one_in_ten_thousand_is_not_spelled_out(p, words):
    assert p_in_words(p) == words


@pytest.mark.parametrize("sizes", [[], [1], [1] * 6, [1, 1, 2, 3, 5], [2, 2, 0, Fraction(1, 3), 4]])
@pytest.mark.parametrize(
    "level", [0, Fraction(1, 64), Fraction(1, 32), Fraction(1, 5), Fraction(1, 2)]
)
def test_the_chance_of_a_fluke_is_the_share_of_signs_that_pass(sizes, level):
    nets = [sum(signed) for signed in product(*([size, -size] for size in sizes))]
    passing = sum(Fraction(sum(other >= net for other in nets), len(nets)) <= level for net in nets)
    assert largest_p_within(sizes, level) == Fraction(passing, len(nets))


def is_exact(p):
    """An exact p is over a power of two, and a simulated one over 200,001."""
    return p.denominator.bit_count() == 1


def test_the_test_is_exact_up_to_a_billion_steps():
    # The steps are the cases squared, times one more than the sum of the losses.
    assert is_exact(sign_flip_p([1] * 99 + [-99_999]))
    assert not is_exact(sign_flip_p([1] * 98 + [100_001, -100_000]))


def test_changes_of_one_size_are_exact_however_many():
    assert is_exact(sign_flip_p([Fraction(2, 3), Fraction(-2, 3)] * 1000))


def test_a_simulated_p_counts_the_result_itself_so_it_is_never_zero():
    assert sign_flip_p([10**12] * 40 + [-(10**9)] + [1]) == Fraction(1, 200_001)


@pytest.mark.parametrize("size", [10**9, 2**62 - 1, 2**63, 2**70])
def test_a_simulated_p_replays_from_seed_zero_and_never_overflows(size):
    # Only a draw that turns both cases down exceeds the loss.
    draws = np.random.RandomState(0).binomial(1, 0.5, (2, 200_000))
    within = 200_000 - int(draws.all(axis=0).sum())
    assert sign_flip_p([1, -size]) == Fraction(1 + within, 200_001)


def interval(values, largest=None):
    """Agresti and Min's: add half a case at each extreme, and one case that does not change."""
    largest = largest or max(map(abs, values)) or 1
    points, weights = np.array([*values, largest, -largest, 0]), [1] * len(values) + [0.5, 0.5, 1]
    centre = np.average(points, weights=weights)
    variance = np.average((points - centre) ** 2, weights=weights)
    margin = stats.norm.ppf(0.975) * (variance / (sum(weights) - 1)) ** 0.5
    return pytest.approx((centre - margin, centre + margin))


@pytest.mark.parametrize(
    "deltas", [[1] * 9 + [-1] * 2 + [0] * 20, [0] * 30, [Fraction(1, 3)] * 4 + [0] * 9]
)
def test_the_interval_is_agresti_and_mins_in_the_scale_of_the_changes(deltas):
    found = gain(deltas, Fraction(1, 8))
    assert (found.estimate, found.p) == (float(sum(deltas) / len(deltas)), 0.125)
    assert (found.low, found.high) == interval([float(delta) for delta in deltas])


def test_a_family_of_like_cases_is_as_sure_as_one_case():
    deltas = [1] * 5 + [-1] + [0] * 9
    assert gain([3 * delta for delta in deltas], ALPHA, [3] * 15) == gain(deltas, ALPHA)


def test_families_of_unequal_size_are_weighed_as_in_a_ratio():
    # The mean is 1/4 and a family has 2 cases on average, so each stands for 1/4 + residual / 2.
    sums, sizes = [1, 0] * 10, [1, 3] * 10
    values = [1 / 4 + (total - size / 4) / 2 for total, size in zip(sums, sizes, strict=True)]
    found = gain(sums, ALPHA, sizes)
    assert found.estimate == 1 / 4
    assert (found.low, found.high) == interval(values, largest=1)


def test_an_interval_stays_within_what_is_possible_and_holds_its_estimate():
    assert (gain([1], ALPHA).high, gain([-1], ALPHA).low) == (1, -1)
    assert (gain([1] * 99, ALPHA).high, gain([-1] * 99, ALPHA).low) == (1, -1)


def test_no_cases_show_nothing():
    assert gain([], ALPHA) == Gain(estimate=0, low=-1, high=1, p=1)


def test_a_p_too_small_for_a_float_is_not_given_as_zero():
    assert gain([1], Fraction(1, 2**2000)).p == sys.float_info.min
