"""report.html"""

from html import escape

from toolhone.inputs.catalog import Catalog
from toolhone.inputs.spec import Metric
from toolhone.record.history import History, Run
from toolhone.verdict.change import Change
from toolhone.verdict.recommendation import Verdict


def optimization_page(history: History, verdict: Verdict) -> str:
    return f"<!doctype html><title>{verdict.recommendation}</title><p>{escape(verdict.why)}"


def run_page(run: Run, catalog: Catalog, metric: Metric, change: Change | None) -> str:
    return f"<!doctype html><title>{run.header.id}</title><p>{run.scored} trials"
