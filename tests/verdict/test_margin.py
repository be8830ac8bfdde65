import math
from statistics import NormalDist

import pytest

from toolhone.verdict.margin import score_p, t_test_p


def tango(gains, losses, cases, margin):
    """Tango's (1998) score test for paired shares, in its closed form."""
    a = 2 * cases
    b = -gains - losses - margin * (2 * cases - gains + losses)
    c = losses * margin * (1 + margin)
    share_lost = (math.sqrt(b * b - 4 * a * c) - b) / (2 * a)
    variance = cases * (2 * share_lost - margin * (1 + margin))
    return NormalDist().cdf(-(gains - losses + cases * margin) / math.sqrt(variance))


def p_of(gains, losses, cases, margin):
    changes = [1] * gains + [-1] * losses + [0] * (cases - gains - losses)
    return score_p([change + margin for change in changes], margin - 1)


@pytest.mark.parametrize(
    ("gains", "losses", "cases", "margin"),
    [
        (0, 0, 100, 0.03),
        (3, 2, 100, 0.03),
        (5, 0, 50, 0.03),
        (0, 2, 200, 0.03),
        (0, 2, 70, 0.03),
        (20, 21, 60, 0.1),
        (1, 0, 1, 0.5),
    ],
)
def test_with_one_trial_a_case_it_is_tangos_test(gains, losses, cases, margin):
    expected = tango(gains, losses, cases, margin)
    assert p_of(gains, losses, cases, margin) == pytest.approx(expected, rel=1e-9)


def test_a_sum_of_nothing_is_an_even_chance_and_less_is_no_evidence():
    assert (score_p([1, -1], -1), score_p([0.5, -1], -1), score_p([], -1)) == (0.5, 1, 1)


def test_a_loss_beyond_the_worst_expected_becomes_the_worst():
    assert score_p([1, 1, 1, -2], -1) == score_p([1, 1, 1, -2], -2)


@pytest.mark.parametrize("worst", [-0.25, -1, -4])
def test_a_sample_with_no_loss_is_given_the_spread_of_the_worst(worst):
    # On two points with mean 0, the variance is the product of their sizes.
    assert score_p([1] * 4, worst) == pytest.approx(NormalDist().cdf(-2 / math.sqrt(-worst)))
    assert score_p([3] * 3, worst) == pytest.approx(NormalDist().cdf(-3 / math.sqrt(-worst)))


def passing_outcomes(cases, margin):
    """Each number of gains and losses that passes at 0.02. A gain never allows fewer losses."""
    most = -1
    for gains in range(cases + 1):
        while gains + most < cases and p_of(gains, most + 1, cases, margin) <= 0.02:
            most += 1
        yield from ((gains, losses) for losses in range(min(most, cases - gains) + 1))


@pytest.mark.parametrize(
    ("cases", "margin"), [(20, 0.03), (60, 0.03), (140, 0.03), (200, 0.03), (60, 0.05), (40, 0.1)]
)
def test_a_loss_of_exactly_the_margin_passes_at_most_once_in_forty(cases, margin):
    ways = {
        (gains, losses): float(math.comb(cases, gains) * math.comb(cases - gains, losses))
        for gains, losses in passing_outcomes(cases, margin)
    }

    def chance(up, down):
        return sum(
            count * up**gains * down**losses * (1 - up - down) ** (cases - gains - losses)
            for (gains, losses), count in ways.items()
        )

    chances = [chance(noise, noise + margin) for noise in (0, 0.005, 0.02, 0.05, 0.1, 0.2)]
    assert 0.015 <= max(chances) <= 0.025


def test_students_t_has_its_closed_forms_for_one_and_two_degrees_of_freedom():
    assert t_test_p([1, 3]) == pytest.approx(1 / 2 - math.atan(2) / math.pi)
    assert t_test_p([-1, -3]) == pytest.approx(1 / 2 + math.atan(2) / math.pi)
    assert t_test_p([1, 2, 3]) == pytest.approx(1 / 2 - math.sqrt(12 / 14) / 2)


@pytest.mark.parametrize(
    ("sums", "p"), [([], 1), ([9], 1), ([0.5, 0.5], 0), ([0, 0], 1), ([-0.5, -0.5], 1)]
)
def test_one_sum_shows_nothing_and_equal_sums_leave_no_doubt(sums, p):
    assert t_test_p(sums) == p
