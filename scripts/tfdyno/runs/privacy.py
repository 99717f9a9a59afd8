"""Takes secrets out of measurements, also of those that a release stored without this care."""

from dataclasses import replace

from tfdyno.redaction import redacted
from tfdyno.runs.fingerprint import Fingerprint
from tfdyno.runs.format import Note, Run
from tfdyno.runs.variables import recordable


def redacted_note(note: Note) -> Note:
    return replace(note, text=redacted(note.text), code=redacted(note.code))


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
    for measurement in run.measurements:
        if measurement.fingerprint != seen:  # a job's rows repeat it
            seen = measurement.fingerprint
            clean = redacted_facts(seen)
        measurement.fingerprint, measurement.reason = clean, redacted(measurement.reason)
        for replicate in measurement.replicates:
            replicate.notes = list(map(redacted_note, replicate.notes))
    for check in run.checks:
        check.reason = redacted(check.reason)
