"""Fills each tool's room with the phrases that are worth most for their length."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from toolhone.proposers.keywords.corpus import Corpus, Flags, Floats, Ints, Matrix, entries, sizes
from toolhone.proposers.keywords.objective import Objective, Slots
from toolhone.proposers.keywords.wording import SEPARATOR

Chosen = dict[int, list[int]]
"""The phrases for each tool, best first. Both go by their numbers in the corpus."""

_ROUNDS = 14
_CHARS_PER_PHRASE = 9
_MOST_USES = 6
_CASES_FOR_DESTRUCTIVE = 3
_CASES_PER_NO_TOOL_CASE = 5
_LONE_PAIR = 0.7
"""Two words that stood together only once may be no phrase at all."""


@dataclass(frozen=True)
class Care:
    """How much gain to give up for the sake of requests that already pass."""

    name: str
    passing_weight: float
    """What a passing case counts for, where a failing one counts for 1."""
    echo_weight: float
    lift: float
    """How many times likelier than users at large a tool's users must be to say a new term."""
    least_gain: float
    """The fall in loss that each added character must bring."""
    least_safety: float
    """The chance of passing the guard below which the next level is used instead."""


LEVELS = (
    Care("broad", passing_weight=2, echo_weight=1, lift=2, least_gain=0.06, least_safety=0.7),
    Care("careful", passing_weight=6, echo_weight=15, lift=6, least_gain=0.22, least_safety=0.05),
    Care("strict", passing_weight=10, echo_weight=30, lift=50, least_gain=0.45, least_safety=0),
)


@dataclass(frozen=True)
class _Offers:
    """Each phrase that a tool might get, in order of tool."""

    tool: Ints
    phrase: Ints
    slots: Matrix
    chars: Ints
    appeal: Floats


def select(corpus: Corpus, room: Ints, care: Care) -> Chosen:
    """Choose the phrases to add to each tool.

    `room` is the number of characters that each tool may get, separators included.
    """
    slots = Slots(corpus)
    offers = _offers(corpus, slots, room, care)
    if not len(offers.tool):
        return {}
    objective = Objective(corpus, slots, care.passing_weight, care.echo_weight)
    counts, room, taken = slots.original.copy(), room.copy(), np.zeros(len(offers.tool), bool)
    picks = -(-int(room.max()) // (_CHARS_PER_PHRASE * _ROUNDS))
    chosen: Chosen = defaultdict(list)
    for _ in range(_ROUNDS):
        gains = np.where(counts < _MOST_USES, objective.gains(counts), -np.inf)
        before = taken.sum()
        for _ in range(picks):
            worth = offers.slots @ gains * offers.appeal / offers.chars
            fits = ~taken & (offers.chars <= room[offers.tool])
            best = _best_of_each(offers.tool, worth, fits & (worth > care.least_gain))
            added = offers.slots[best].sum(axis=0)
            # These slots' gains are stale until the next round.
            gains[added > 0] = -np.inf
            counts += added
            room[offers.tool[best]] -= offers.chars[best]
            taken[best] = True
            for offer in best:
                chosen[int(offers.tool[offer])].append(int(offers.phrase[offer]))
        if taken.sum() == before:
            break
    return dict(chosen)


def _best_of_each(tools: Ints, worth: Floats, eligible: Flags) -> Ints:
    offers = np.flatnonzero(eligible)
    offers = offers[np.argsort(-worth[offers], kind="stable")]
    return offers[np.unique(tools[offers], return_index=True)[1]]


def _offers(corpus: Corpus, slots: Slots, room: Ints, care: Care) -> _Offers:
    said = csr_array(corpus.expected.T @ corpus.said)
    said.sort_indices()
    tool, phrase = entries(said)
    terms = corpus.phrase_terms[phrase]
    rows, columns = entries(terms)
    shape = (len(tool), len(slots.tool))
    offer_slots = csr_array(
        (terms.data, slots.find(tool[rows], columns), terms.indptr), shape=shape
    )
    chars = np.array([len(text) + len(SEPARATOR) for text in corpus.phrases], np.intp)[phrase]
    appeal = np.where((said.data == 1) & (sizes(terms) > 1), _LONE_PAIR, 1.0)
    unfit = offer_slots @ (~_admissible(corpus, slots, care)).astype(float)
    # A name that a tool's users said once is an argument, not a sign of what they want.
    named = np.array([text != text.lower() for text in corpus.phrases], bool)[phrase]
    keep = np.flatnonzero((unfit == 0) & (chars <= room[tool]) & ~(named & (said.data == 1)))
    return _Offers(tool[keep], phrase[keep], offer_slots[keep], chars[keep], appeal[keep])


def _admissible(corpus: Corpus, slots: Slots, care: Care) -> Flags:
    """The slots whose term the tool has already, or its users say and others' users don't."""
    present = corpus.requests.sign()
    everyone = present.sum(axis=0)[slots.term]
    share = corpus.expected.sum(axis=0)[slots.tool] / len(corpus.passing)
    distinctive = slots.support >= everyone * np.minimum(care.lift * share, (1 + share) / 2)
    # A request that needs no tool passes only while it shares no term with any description.
    idle = np.flatnonzero(corpus.passing & (sizes(corpus.expected) == 0))
    harmless = slots.support >= _CASES_PER_NO_TOOL_CASE * present[idle].sum(axis=0)[slots.term]
    destructive = corpus.destructive[slots.tool]
    attested = slots.support >= np.where(destructive, _CASES_FOR_DESTRUCTIVE, 1)
    admissible: Flags = (distinctive & harmless & attested) | ((slots.original > 0) & ~destructive)
    return admissible
