"""Gathers the stores' measurements into one run, whether or not their jobs succeeded."""

import platform
from pathlib import Path
from typing import Any

from tfdyno.measure.format import FAILED, PENDING, Measurement, Run
from tfdyno.measure.store import Store
from tfdyno.studies import STUDIES
from tfdyno.workflow import gpu_check, paths


def collect(name: str, plan: dict[str, Any]) -> Run:
    """`plan` comes from `Plan.collection`."""
    measurements = [row for job in plan["jobs"] for row in _rows_of(name, **job)]
    checks = [gpu_check.outcome(target) for target in plan["checked_targets"]]
    config = plan["config"]
    # If nothing was measured now, these are still the results of the last run that did.
    runs = {measurement.run for measurement in measurements}
    latest = name if name in runs else max(runs)
    return Run(latest, config["label"] or platform.node(), config, measurements, checks)


def _rows_of(
    run: str, place: dict[str, str], settings: dict[str, Any], trigger: str, selected: bool
) -> list[Measurement]:
    cases = STUDIES[place["study"]].cases(settings, place["device"])
    stored = Store(Path(paths.STORE.format(**place))).load_current(cases, trigger)
    if not selected:  # such a study keeps the results that are still valid
        return [row for row in stored if row and row.status != PENDING]
    rows = []
    for case, row in zip(cases, stored, strict=True):
        row = row or Measurement(case, place["target"], "", run, {})
        if row.status == PENDING:
            row.status = FAILED
            row.reason = f"its job ended before this case did. See {paths.JOB_LOG.format(**place)}"
        rows.append(row)
    return rows
