"""The page for an ordinary run."""

from toolhone.candidates.edits import BASELINE
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.spec import Metric
from toolhone.record.history import Run
from toolhone.report.html import cases
from toolhone.report.html.confusion import confusion
from toolhone.report.html.page import render
from toolhone.report.html.scale import Scale
from toolhone.verdict.change import Change
from toolhone.verdict.diagnosis import routings
from toolhone.verdict.pairs import mean, score
from toolhone.verdict.routing import Routing
from toolhone.verdict.statistics import ALPHA


def run_page(run: Run, catalog: Catalog, metric: Metric, change: Change | None) -> str:
    trials = run.results(BASELINE)
    results = [(case, trials[case.id]) for case in run.cases]
    shared = change.comparison if change and change.comparison.pairs else None
    return render(
        "run.html",
        run=run,
        catalog=catalog,
        metric=metric,
        change=change,
        shared=shared,
        outcome=_outcome(change) if change and shared else None,
        score=float(mean([score(own, metric) for _, own in results])),
        scale=Scale.around([shared.gain] if shared else []),
        confusion=confusion(*routings(shared)) if shared else confusion(Routing(results)),
        broken=shared and cases.broken(shared),
        fixed=shared and cases.fixed(shared),
        failing=cases.failing(results),
    )


def _outcome(change: Change) -> str:
    if change.regression:
        return "regression"
    return "improvement" if change.comparison.p <= ALPHA else "no clear change"
