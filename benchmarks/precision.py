"""How precise `tfdyno run` is, what that costs, and whether two runs bear its intervals out.

It makes two runs, each in a new work directory, or reads those that it finds there.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

from tfdyno import results


def run_in(directory: Path, options: list[str]) -> float:
    """Returns the seconds that it took, with the data stages and the report."""
    note = directory / "seconds.txt"
    if not note.exists():
        command = [sys.executable, "-m", "tfdyno", "run", "--directory", str(directory), *options]
        started = time.monotonic()
        subprocess.run(command, check=True, stdout=sys.stderr)
        note.write_text(f"{time.monotonic() - started}\n")
    return float(note.read_text())


def describe(directory: Path, seconds: float) -> pd.DataFrame:
    """Returns the rows that have a speed-up."""
    samples = pd.read_csv(directory / "results/samples.csv")
    steady = samples.seconds[samples.phase == "timed"].sum()
    rows = results.load(directory).dropna(subset="speedup").set_index("case")
    widths = (rows.speedup_high - rows.speedup_low) / 2 / rows.speedup
    print(f"{directory}: {seconds:.0f} s, {steady / seconds:.0%} of it in steady timing")
    print(f"  all {widths.count()} rows: median half-width of speedup {widths.median():.1%}")
    for study, width in widths.groupby(rows.study).median().items():
        print(f"  {study}: median half-width of speedup {width:.1%}")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the two work directories")
    parser.add_argument("options", nargs="*", metavar="-- OPTIONS", help="of tfdyno run")
    arguments = parser.parse_args()

    directories = [arguments.folder / name for name in ("first", "second")]
    a, b = (describe(place, run_in(place, arguments.options)) for place in directories)
    overlap = (a.speedup_low <= b.speedup_high) & (b.speedup_low <= a.speedup_high)
    # Overlapping is lenient. This is the 95% interval of the difference itself.
    reach = ((a.speedup_high - a.speedup_low) ** 2 + (b.speedup_high - b.speedup_low) ** 2) ** 0.5
    close = (a.speedup - b.speedup).abs() <= reach / 2
    print(
        f"of {len(overlap)} ratios, {overlap.mean():.0%} have intervals that overlap, "
        f"and {close.mean():.0%} differ by no more than their combined margin"
    )


if __name__ == "__main__":
    main()
