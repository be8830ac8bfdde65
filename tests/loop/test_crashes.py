"""The quick part of benchmarks/crashes.py. It forks, so it gets a process with no other thread."""

import subprocess
import sys

from tests.kit import REPO


def test_no_kill_full_disk_or_race_loses_or_repeats_a_trial_or_changes_the_verdict():
    command = [sys.executable, "-m", "benchmarks.crashes", "--kills", "2", "--every", "60"]
    result = subprocess.run(command, cwd=REPO, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count('"kills": 2') == 5
