"""A finished optimization or a run, written for people."""

import json

from toolhone.record.history import History
from toolhone.verdict.recommendation import Verdict

FILES = ("recommendation.md", "patch.json", "report.html")


def render(name: str, history: History, verdict: Verdict) -> str:
    """One of `FILES`."""
    if name == "recommendation.md":
        from toolhone.report.markdown import recommendation

        return recommendation(history, verdict)
    if name == "patch.json":
        from toolhone.report.patch import patch

        return json.dumps(patch(history, verdict), indent=2, ensure_ascii=False) + "\n"
    from toolhone.report.html import optimization_page

    return optimization_page(history, verdict)
