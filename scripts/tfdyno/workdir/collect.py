"""Gathers the stores' measurements into one run, whether or not their jobs succeeded."""

import platform
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from tfdyno.measure.cases import FAILED
from tfdyno.results import history, lineage, privacy
from tfdyno.results.runs import TAKES_JOBS, Check, Measurement, Run
from tfdyno.studies import STUDIES
from tfdyno.util import streams
from tfdyno.util.files import JsonObject, read_json, read_state, write_json
from tfdyno.workdir import gpu_check, paths
from tfdyno.workdir.plan import Lookup, StudyJob
from tfdyno.workdir.store import Store
from tfdyno.workdir.validity import HAS_FAILED, IS_UNFINISHED, WAS_IN_USE, why_invalid


def stored_in(directory: Path) -> Lookup:
    return lambda job, case: Store(directory / job.path(paths.STORE)).load(case)


def collect_target(
    run: str, target: str, jobs: Sequence[StudyJob], has_fingerprint: bool, is_checked: bool
) -> JsonObject:
    measurements = [row for job in jobs for row in rows_of(run, job, has_fingerprint)]
    checks = [gpu_check.outcome(target)] if is_checked and has_fingerprint else []
    return {
        "measurements": [m.to_json() for m in measurements],
        "checks": list(map(asdict, checks)),
    }


def rows_of(run: str, job: StudyJob, has_fingerprint: bool = True) -> Iterator[Measurement]:
    """A chosen study has a row for every case. Another keeps those that are still valid."""
    for case in job.cases:
        stored = stored_in(Path())(job, case)
        wanted = job.conditions
        if stored and not job.is_chosen:  # a count of replicates is asked only of what is measured
            had = stored.conditions
            wanted = replace(
                wanted, replicates=had.replicates, extra_replicates=had.extra_replicates
            )
        reason = why_invalid(stored, case, wanted)
        row = Measurement(case, job.target, "", run, {}, FAILED)
        if stored and reason in ("", HAS_FAILED, WAS_IN_USE):
            yield replace(stored.measurement, case=case)  # its reference may have changed
        elif not job.is_chosen:
            continue
        elif not job.is_submitted:
            status, why = job.obstacle
            yield replace(row, run=job.conditions.since, status=status, reason=why)
        elif not has_fingerprint:
            logs = f"logs/{job.target}/take_fingerprint.log and {paths.SNAKEMAKE_LOG}"
            yield replace(row, reason=f"its fingerprint job did not finish. See {logs}")
        else:
            begun = stored.measurement if stored and reason == IS_UNFINISHED else row
            why = f"its job ended before this case did. See {job.path(paths.JOB_LOG)}"
            yield replace(begun, run=run, status=FAILED, reason=why)


def join_targets(name: str, config: JsonObject, parts: Sequence[Path], left_out: list[str]) -> Run:
    """Finishes a run from the files that `collect_target` gave."""
    targets = list(map(read_json, parts))
    measurements = [Measurement.from_json(row) for part in targets for row in part["measurements"]]
    checks = [Check(**check) for part in targets for check in part["checks"]]
    checks += [Check(TAKES_JOBS, "skipped", reason) for reason in left_out]
    return finish_run(name, config, measurements, checks)


def finish_run(
    name: str, config: JsonObject, measurements: list[Measurement], checks: Sequence[Check] = ()
) -> Run:
    """Makes it the work directory's current run, and adds it to the history if it is new."""
    machine = config["label"] or platform.node()
    last = _last_stored(machine)
    # If nothing was measured now, these are still the results of the last run that did.
    runs = {measurement.run for measurement in measurements}
    latest = name if name in runs or not runs else _latest_of(runs, last)
    studies = {name: study.declaration for name, study in STUDIES.items()}
    run = Run(latest, machine, config, measurements, list(checks), studies=studies)
    privacy.redact(run)

    if _file_of(latest).exists():
        run.follows = _followed_by(latest)
    else:
        run.follows = last if last != latest else ""
        history.add(Path(paths.HISTORY), run)
        write_json(Path(paths.LAST_STORED), latest)
    write_json(Path(paths.CURRENT), run.to_json())
    Path(paths.UNFINISHED).unlink(missing_ok=True)
    if run.name != name:
        streams.tell("nothing new to measure; `--again` measures regardless")
    return run


def _file_of(run: str) -> Path:
    return Path(paths.HISTORY, f"{run}.json")


def _followed_by(run: str) -> str:
    try:
        return history.load(_file_of(run)).follows
    except history.UnreadableRun:  # the report names the damaged file
        return ""


def _last_stored(machine: str) -> str:
    if noted := read_state(Path(paths.LAST_STORED), str):
        return noted
    follows = {}
    for path in Path(paths.HISTORY).glob("*.json"):
        with suppress(history.UnreadableRun):
            if (run := history.load(path)).machine == machine:
                follows[run.name] = run.follows
    return lineage.oldest_first(follows)[-1] if follows else ""


def _latest_of(runs: set[str], last: str) -> str:
    """The latest of `runs`, found by walking back from `last`, as the clock may have gone back."""
    seen = set()
    while last and last not in runs and last not in seen:
        seen.add(last)
        last = _followed_by(last)
    interrupted = {run for run in runs if not _file_of(run).exists()}
    return max((runs & {last}) | interrupted or runs)
