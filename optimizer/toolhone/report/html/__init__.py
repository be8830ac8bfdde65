"""report.html: one file that needs no network."""

from toolhone.report.html.optimization import optimization_page
from toolhone.report.html.run import run_page

__all__ = ["optimization_page", "run_page"]
