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
    """The page. It lists no case that the run keeps unlisted."""
    trials, unlisted = run.results(BASELINE), set(run.header.unlisted)
    results = [(case, trials[case.id]) for case in run.cases if case.id in trials]
    listable = [result for result in results if result[0].id not in unlisted]
    shared = change.comparison if change and change.comparison.pairs else None
    changed = shared and shared.on([p for p in shared.pairs if p.case.id not in unlisted])
    return render(
        "run.html",
        run=run,
        catalog=catalog,
        metric=metric,
        change=change,
        shared=shared,
        outcome=_outcome(change) if change and shared else None,
        score=float(mean([score(ran, metric) for _, ran in results])),
        scale=Scale.around([shared.gain] if shared else []),
        confusion=confusion(*routings(changed)) if changed else confusion(Routing(listable)),
        broken=changed and cases.broken(changed),
        fixed=changed and cases.fixed(changed),
        failing=cases.failing(listable),
    )


def _outcome(change: Change) -> str:
    if change.regression:
        return "regression"
    return "improvement" if change.comparison.p <= ALPHA else "no clear change"
