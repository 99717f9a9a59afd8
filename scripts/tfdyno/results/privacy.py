"""Takes secrets out of a run, both before it is stored and when it is read."""

from functools import cache

from tfdyno.machine.description import Fingerprint
from tfdyno.machine.variables import recordable
from tfdyno.measure.cases import redacted_note
from tfdyno.results.runs import Run
from tfdyno.util.redaction import redacted, redacted_command


def redacted_facts(fingerprint: Fingerprint) -> Fingerprint:
    clean = fingerprint.copy()
    if "variables" in clean:
        clean["variables"] = recordable(clean["variables"])
    if "setup" in clean:  # a disk may be mounted from an address
        clean["setup"] = {name: redacted(value) for name, value in clean["setup"].items()}
    return clean


def redact(run: Run) -> None:
    seen: Fingerprint = {}
    clean = seen
    text, note = cache(redacted), cache(redacted_note)  # rounds and cases repeat theirs
    for measurement in run.measurements:
        if measurement.fingerprint != seen:  # a job's rows repeat it
            seen = measurement.fingerprint
            clean = redacted_facts(seen)
        measurement.fingerprint, measurement.reason = clean, text(measurement.reason)
        for replicate in measurement.replicates:
            replicate.notes = list(map(note, replicate.notes))
    for section in run.config.values():  # a command line, which a study's settings may hold
        if isinstance(section, dict) and isinstance(section.get("arguments"), str):
            section["arguments"] = redacted_command(section["arguments"])
    for check in run.checks:
        check.reason = redacted(check.reason)
