"""Remakes docs/report.png from the helpdesk example. Needs Chromium and the dev dependencies.

Run it as `python -m benchmarks.screenshot`.
"""

import base64
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

from tests.real.test_report_in_chromium import browser
from toolhone import run_tool_optimization

REPO = Path(__file__).resolve().parents[1]
PICTURE = REPO / "docs" / "report.png"
WIDTH = 1000
SHARPNESS = 2
MARGIN = 28


def example_report(root: Path) -> Path:
    """Optimize the example under `root`, and return the path of its HTML report."""
    result = anyio.run(run_tool_optimization, "demo", None, root)
    print(f"The example's verdict: {result.recommendation}")
    return Path(result.reports["report.html"])


def picture(report: Path, profile: Path) -> bytes:
    """A PNG of the report's verdict and first chart, wherever they happen to end."""
    with browser(profile) as tab:
        tab.open(report, WIDTH)
        tab.send("Emulation.setScrollbarsHidden", hidden=True)
        end = tab.value("document.querySelector('section').getBoundingClientRect().bottom")
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": int(end) + MARGIN, "scale": SHARPNESS}
        shot = tab.send("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
    return base64.b64decode(shot["data"])


def main() -> None:
    """Write the picture to docs/report.png."""
    # Chromium's own children may still be writing to its profile as they end.
    with TemporaryDirectory(ignore_cleanup_errors=True) as name:
        PICTURE.write_bytes(picture(example_report(Path(name)), Path(name) / "profile"))
    print(f"Wrote {PICTURE} ({PICTURE.stat().st_size:,} bytes)")


if __name__ == "__main__":
    main()
