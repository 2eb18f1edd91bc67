import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from matplotlib.image import imread

ROOT = Path(__file__).parents[1]


def run(example, *arguments):
    command = [sys.executable, "-W", "error", ROOT / "examples" / example, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def accuracy(printed):
    frames, percent = re.search(r"on ([\d,]+) frames of new speakers: ([\d.]+)%", printed).groups()
    return int(frames.replace(",", "")), float(percent)


def test_phonemes_on_synthetic_frames(tmp_path):
    rng = np.random.default_rng(0)
    lines = [",".join([*(f"x.{i + 1}" for i in range(12)), "g", "speaker"])]
    for row in range(240):
        kind, part = row % 3, "train" if row < 180 else "test"
        spectrum = 10 + rng.normal(size=12) + 5 * (np.arange(12) // 4 == kind)
        # The peaks leave no doubt, so the three frames that are labelled wrongly are the errors.
        said = ["aa", "iy", "sh"][(kind + (row >= 237)) % 3]
        lines.append(",".join([*map(str, spectrum), said, f"{part}.dr1.s{row // 12}.sa1"]))
    path = tmp_path / "frames.csv"
    path.write_text("\n".join(lines))
    printed = run("phonemes.py", path)
    assert accuracy(printed) == (60, 95.0)
    assert printed.splitlines()[-1].split() == ["sh", "0", "1", "19"]


def test_phonemes_on_real_speech(real_data):
    frames, percent = accuracy(run("phonemes.py", real_data / "speech" / "phoneme.csv.gz"))
    assert frames == 1169
    assert percent > 92


def test_convergence_ranks_newton_then_quasi_newton_then_gradient_descent(tmp_path):
    printed = run("convergence.py", tmp_path / "rates.png")
    ends = re.findall(r": (\S+) from the minimum after (\d+)", printed)
    distances, (gradient_steps, quasi_steps, newton_steps) = np.array(ends, float).T
    assert distances.max() < 1e-7
    assert newton_steps < quasi_steps < gradient_steps / 2
    assert imread(tmp_path / "rates.png").std() > 0.05
