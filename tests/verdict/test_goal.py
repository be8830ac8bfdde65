from fractions import Fraction

from toolhone.verdict.goal import Accuracy, Piece

GOAL = Accuracy()


def gains(count):
    return [Piece(change=1, cases=3)] * count


def test_accuracy_is_tested_by_flipping_the_sign_of_each_piece():
    assert GOAL.p([*gains(4), Piece(change=-1, cases=1)]) == Fraction(1 + 5, 32)


def test_pieces_too_few_to_reach_a_level_use_none_of_it():
    assert GOAL.chance_of_fluke(gains(5), Fraction(1, 50)) == 0
    assert GOAL.chance_of_fluke(gains(6), Fraction(1, 50)) == Fraction(1, 64)


def test_any_gain_is_a_surplus():
    assert GOAL.surplus(Fraction(-1, 3), 100) == Fraction(-1, 3)


def test_only_a_candidate_that_gains_can_win():
    assert GOAL.rank(Fraction(1, 100), 500) is not None
    assert GOAL.rank(0, -500) is None
    assert GOAL.rank(-1, -500) is None


def test_the_larger_gain_ranks_first_and_then_the_shorter_text():
    assert GOAL.rank(3, 900) > GOAL.rank(2, 5) > GOAL.rank(2, 6)
