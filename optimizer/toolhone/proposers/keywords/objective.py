"""What one more use of a term in a description is worth on requests not yet seen.

The loss is the log loss of a softmax over BM25 scores. A slot is one term in one tool's text.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from toolhone.proposers.keywords.corpus import (
    Corpus,
    Floats,
    Ints,
    Matrix,
    blocks,
    damping,
    entries,
    idf,
    saturated,
    sizes,
)
from toolhone.retrieval.index import K1, B

_SHARPNESS = 7
"""The log odds that a term is worth at its greatest weight, if only one tool has it."""
_LARGEST_LOG_ODDS = 30
_DISCOUNT = 0.6
"""Taken off each count: a word that one case said is expected in 0.4 of as many new cases."""
_BORROWED = 1.5
"""Over the number of cases that said a term: the chance that it was added for one of them."""
_NOISE = 0.4
_ECHOES = 3
_ENOUGH_ECHOES = 3000
_PROTECTED = 5


class Slots:
    """Every slot that has text or may get some, in order of tool and then term."""

    def __init__(self, corpus: Corpus) -> None:
        support = corpus.expected.T @ corpus.requests.sign()
        offered = corpus.expected.T @ corpus.said @ corpus.phrase_terms
        self._pattern = csr_array(corpus.documents + support + offered)
        self._pattern.sort_indices()
        self.tool, self.term = entries(self._pattern)
        self._keys = self.tool * self._pattern.shape[1] + self.term
        self.original = self._values(corpus.documents)
        self.support = self._values(csr_array(support))
        """The number of the tool's cases that have the term."""

    def find(self, tools: Ints, terms: Ints) -> Ints:
        """The slot number of each pair of a tool and a term."""
        return np.asarray(np.searchsorted(self._keys, tools * self._pattern.shape[1] + terms))

    def matrix(self, values: Floats) -> Matrix:
        """Lay one value for each slot out as a matrix of tools by terms."""
        pattern = self._pattern
        return csr_array((values, pattern.indices, pattern.indptr), shape=pattern.shape)

    def _values(self, matrix: Matrix) -> Floats:
        values = np.zeros(len(self.tool))
        values[self.find(*entries(matrix))] = matrix.data
        return values


@dataclass(frozen=True)
class _Lessons:
    """One row for each tool that a case expects, and more for echoes of passing cases."""

    case: Ints
    tool: Ints
    requests: Matrix
    weight: Floats
    echo: NDArray[np.bool_]


def _lessons(corpus: Corpus, passing_weight: float, echo_weight: float) -> _Lessons:
    case, tool = entries(corpus.expected)
    share = np.where(corpus.protected[case], _PROTECTED, 1) / sizes(corpus.expected)[case]
    passing = np.flatnonzero(corpus.passing[case])
    copies = _ECHOES if len(passing) < _ENOUGH_ECHOES else 1
    echoed = np.repeat(passing, copies)
    rows = np.concatenate([np.arange(len(case)), echoed])
    echo = np.arange(len(rows)) >= len(case)
    weight = np.where(
        echo, echo_weight / copies, np.where(corpus.passing[case[rows]], passing_weight, 1)
    )
    requests = csr_array(vstack([corpus.requests[case], _echoes(corpus, case[echoed])]))
    return _Lessons(case[rows], tool[rows], requests.astype(np.float32), weight * share[rows], echo)


def _echoes(corpus: Corpus, cases: Ints) -> Matrix:
    """Stand-ins for unseen requests that pass today.

    Each keeps the terms that a case shares with the catalog, which are why it passes, and takes
    its other terms from a case drawn at random.
    """
    random = np.random.default_rng(0)
    known = corpus.documents.sum(axis=0) > 0
    kept = corpus.requests[cases]
    kept.data *= known[kept.indices]
    noise = corpus.requests[random.integers(len(corpus.passing), size=len(cases))]
    noise.data *= ~known[noise.indices] & (random.random(noise.nnz) < _NOISE)
    return csr_array(kept + noise)


class Objective:
    """The loss on the seen cases, and how it changes as descriptions gain terms."""

    def __init__(
        self, corpus: Corpus, slots: Slots, passing_weight: float, echo_weight: float
    ) -> None:
        self._corpus, self._slots = corpus, slots
        self._lessons = lessons = _lessons(corpus, passing_weight, echo_weight)
        self._unit = float(idf(np.ones(1), len(corpus.tools))[0]) / _SHARPNESS
        self._expected = corpus.expected[lessons.case].tocsc()
        self._pools = corpus.pools[lessons.case].tocsc()
        self._pooled = sizes(corpus.pools)[lessons.case] > 0
        # Each term of each lesson that has a slot in the lesson's own tool.
        rows, terms = entries(lessons.requests)
        slot = np.minimum(slots.find(lessons.tool[rows], terms), len(slots.tool) - 1)
        has_slot = (slots.tool[slot] == lessons.tool[rows]) & (slots.term[slot] == terms)
        self._row, self._slot, self._uses = (
            rows[has_slot],
            slot[has_slot],
            lessons.requests.data[has_slot],
        )
        echo, new = lessons.echo[self._row], slots.original[self._slot] == 0
        support = np.maximum(slots.support[self._slot], 1)
        self._borrowed = np.where(echo, new, np.minimum(1, _BORROWED / support))
        self._repeats = np.where(echo, ~new, 1 - _DISCOUNT / support)
        self._holds = 1 - self._borrowed * new

    def gains(self, counts: Floats) -> Floats:
        """For each slot, the fall in loss from adding one to its count."""
        slots, tools = self._slots, len(self._corpus.tools)
        lengths = self._corpus.lengths + np.bincount(slots.tool, counts - slots.original, tools)
        half = damping(lengths)[slots.tool]
        spread = np.bincount(slots.term, counts > 0)[slots.term]
        rarity, level = idf(spread, tools), saturated(counts, half)
        wanted, harm = self._pressure(rarity * level, rarity * saturated(slots.original, half))
        rarity_after = idf(spread + (counts == 0), tools)
        step = rarity_after * saturated(counts + 1, half) - rarity * level
        direct = step * (self._by_slot(wanted * self._repeats) - harm)
        slope = self._by_slot(wanted * self._holds) - harm
        # A new term becomes less rare for every tool that has it.
        shared = np.bincount(slots.term, slope * level)[slots.term] * (rarity_after - rarity)
        # A longer text weakens its own terms, and raises the mean length for all the others.
        weakened = slope * rarity * level / (counts + half) * K1 * B / lengths.mean()
        dilution = np.bincount(slots.tool, weakened, tools)
        longer = dilution @ lengths / lengths.sum() - dilution[slots.tool]
        gains: Floats = (direct + shared + longer) / self._unit
        return gains

    def _by_slot(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self._slot, values, len(self._slots.tool)), float)

    def _pressure(self, weights: Floats, original: Floats) -> tuple[Floats, Floats]:
        """How much each lesson wants each of its terms, and how much each slot misleads others."""
        lessons, slots = self._lessons, self._slots
        # A case is scored without the text that it brought in itself, or it would seem solved.
        earned = weights[self._slot] - self._borrowed * (weights - original)[self._slot]
        expected_scores = (
            np.bincount(self._row, self._uses * earned, len(lessons.case)) / self._unit
        )
        matrix = slots.matrix(weights / self._unit).astype(np.float32)
        groups = list(blocks(matrix.shape[0], max(lessons.requests.shape)))
        total = 1 + sum(self._odds(matrix, tools, expected_scores).sum(axis=1) for tools in groups)
        scale = (lessons.weight / total).astype(np.float32)[:, None]
        harm = np.zeros(len(weights))
        for tools in groups:
            drawn = lessons.requests.T @ (self._odds(matrix, tools, expected_scores) * scale)
            span = slice(matrix.indptr[tools.start], matrix.indptr[tools.stop])
            harm[span] = drawn[slots.term[span], slots.tool[span] - tools.start]
        missed = lessons.weight * (1 - 1 / total)
        return self._uses * missed[self._row], harm

    def _odds(self, weights: Matrix, tools: slice, expected_scores: Floats) -> NDArray[np.float32]:
        """Lessons by tools: the odds on each rival against the expected tool."""
        odds: NDArray[np.float32] = self._lessons.requests @ weights[tools].T.toarray(order="C")
        odds -= expected_scores.astype(np.float32)[:, None]
        np.exp(np.clip(odds, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS, out=odds), out=odds)
        odds[self._expected[:, tools].nonzero()] = 0
        if self._pooled.any():
            odds[self._pooled] *= self._pools[:, tools].toarray()[self._pooled]
        return odds
