"""Does `tfdyno explain` name the planted cause, and does its patch gain what it promises?

A script's planted line ends with `# planted: KIND`, and `, patch` if a fix applies. Each patch is
applied with `git apply`, and the script is run whole before and after, without tfdyno.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from projection import run_whole

PLANTED = Path(__file__).absolute().parents[1] / "tests/scripts/planted"
MARK = re.compile(r"# planted: (\w+)(, patch)?")
MOST_SECONDS, TOLERANCE = 300, 0.3


def planted_in(folder: Path) -> tuple[tuple[str, str, int] | None, bool]:
    """The kind, the file and the line, and whether there should be a patch."""
    for file in folder.rglob("*.py"):
        for number, line in enumerate(file.read_text().split("\n"), start=1):
            if mark := MARK.search(line):
                return (mark[1], file.name, number), bool(mark[2])
    return None, False


def real_gain(python: str, folder: Path) -> float:
    before = run_whole(python, ["train.py"], folder)
    subprocess.run(["git", "apply", "a.patch"], cwd=folder, check=True)
    after = run_whole(python, ["train.py"], folder)
    subprocess.run(["git", "apply", "--reverse", "a.patch"], cwd=folder, check=True)
    return before / after


def examine(source: Path, python: str, folder: Path, pairs: int) -> dict[str, bool]:
    """With no pairs of whole runs, no patch is asked for."""
    shutil.copytree(source, folder, dirs_exist_ok=True)
    (planted, has_fix), started = planted_in(folder), time.monotonic()
    command = [sys.executable, "-m", "tfdyno", "explain", "train.py", "--json", "--python", python]
    command += ["--patch", "a.patch"] if pairs else ["--set", "job.most_seconds=1"]
    done = subprocess.run(
        [*command, "--set", "devices=[cpu]"], cwd=folder, capture_output=True, text=True
    )
    seconds = time.monotonic() - started
    print(f"{source.name}: {seconds:.0f} s", end="; ")
    if done.returncode:
        print(f"NOT TAKEN: {done.stderr.strip().splitlines()[-1]}")
        return {"right kind and line": False}
    answer, verdicts = json.loads(done.stdout), {}
    cost = next(cost for cost in answer["costs"] if cost["kind"] != "setup")
    named = cost["kind"], Path(cost["file"]).name, cost["line"]
    print(*named, f"{cost['share']:.0%}", end="; ")
    if planted:
        verdicts["right kind and line"] = named == planted
    if pairs:
        verdicts[f"within {MOST_SECONDS} s"] = seconds <= MOST_SECONDS
        if has_fix or not planted:
            subject = "a patch where a fix applies" if planted else "no patch if well tuned"
            verdicts[subject] = bool(answer["patch"]) == has_fix
    if patch := answer["patch"]:
        gain = median(real_gain(python, folder) for _ in range(pairs))
        print(f"{patch['remedy']}, promised {patch['speedup']:.2f}×, real {gain:.2f}×", end="; ")
        verdicts[f"gain within {TOLERANCE:.0%}"] = abs(gain / patch["speedup"] - 1) <= TOLERANCE
        verdicts["not slower"] = gain > 1
    missed = [subject for subject, is_met in verdicts.items() if not is_met]
    print(f"MISSED: {', '.join(missed)}" if missed else "right", flush=True)
    return verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=sorted(PLANTED.glob("*/*/")))
    parser.add_argument("--python", default=sys.executable, help="one with TensorFlow")
    parser.add_argument("--pairs", type=int, default=1, help="of whole runs; 0 asks for no patch")
    arguments, tally = parser.parse_args(), Counter[tuple[str, str, bool]]()
    for source in arguments.folders:
        with tempfile.TemporaryDirectory() as folder:
            verdicts = examine(source, arguments.python, Path(folder), arguments.pairs)
        tally.update((source.absolute().parent.name, *verdict) for verdict in verdicts.items())
    for group, subject in sorted({key[:2] for key in tally}):
        met, missed = (tally[group, subject, is_met] for is_met in (True, False))
        print(f"{group}: {subject}: {met} of {met + missed}")


if __name__ == "__main__":
    main()
