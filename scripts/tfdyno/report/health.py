"""The top of a report: what was measured, its rates, and whether they are healthy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tfdyno.measure.cases import FAILED
from tfdyno.results import formatting
from tfdyno.results.acceptance import FAIL, PASS, among_peers, is_suspect
from tfdyno.results.archive import Archive
from tfdyno.results.comparison import Change
from tfdyno.results.links import link_of
from tfdyno.results.runs import Run
from tfdyno.results.summaries import Result, by_study
from tfdyno.results.verdicts import SLOWER, USUAL_THRESHOLD
from tfdyno.studies.presentation import Evidence, Finding, Health, Section, Table
from tfdyno.util.text import counted

_VERSIONS = {
    **dict.fromkeys(("tensorflow", "tensorflow-cpu"), "TensorFlow"),
    **{"jax": "JAX", "torch": "PyTorch", "keras": "Keras", "numba": "Numba", "python": "Python"},
}
NOT_MEASURED = (
    "Its health is unknown, since the limits study has no results. "
    "To measure them, run `tfdyno run --study limits`."
)
_SLOW_GPU_FIX = "Hold its clocks, power limit and heat against the others' in nvidia-smi -q."
_WHY_NO_REFERENCE = {
    "cpu": "no earlier run",
    "gpu": "no normal range for this model, and no earlier run",
}


@dataclass(frozen=True)
class Rate:
    """One of the headline rates at the top of a report, already formatted."""

    label: str
    figure: str
    unit: str
    detail: str


@dataclass(frozen=True)
class Judged:
    """The verdict on one device's health, with the evidence in `text`."""

    device: str
    verdict: Health
    subject: str
    state: str
    text: str

    @property
    def headline(self) -> str:
        return f"{self.subject} {self.state}."


@dataclass(frozen=True)
class Checkup:
    """One target's part of the top of a report: its hardware, rates, verdicts and fixes."""

    hardware: str
    gpu: str
    versions: str
    rates: list[Rate]
    devices: list[Judged]
    fixes: list[Finding]
    limits: dict[str, Result]  # by label
    table: Table | None = None  # compares its GPUs, if it has several


@dataclass(frozen=True)
class References:
    """What a target's rates are compared with: earlier runs, and its peers in this run."""

    run: Run
    archive: Archive
    against_peers: Sequence[Change]
    narrow_link: str = ""  # a message, if its PCIe link is narrower than its peers'


def check_up(
    results: Sequence[Result], sections: Mapping[str, Section], known: References, gpu: str = ""
) -> Checkup:
    """Judges one target's results. `gpu` is the GPU's title, where several were measured."""
    rates: dict[str, Result] = {}
    limits: dict[str, Result] = {}
    best: set[str] = set()
    evidence: list[Evidence] = []
    studies = by_study(results)
    for study, section in (entry for entry in sections.items() if entry[0] in studies):
        rates |= (shown := section.rates(results))
        if section.measures_the_hardware:  # judged by its own cases, which every target has
            limits |= section.rates(studies[study])
            best |= shown.keys()
        evidence += section.evidence(studies[study])
        evidence += _failures(studies[study]) if gpu and section.measures_the_hardware else ()
    evidence += _against_earlier_runs(known.run, known.archive, limits)
    evidence += _against_peers(known.against_peers, limits, _SLOW_GPU_FIX * bool(gpu))
    evidence += _link(results, known)
    devices = {e.device for e in evidence} | {result.case.device for result in limits.values()}
    names = {"gpu": gpu}
    return Checkup(
        *_described(results, gpu),
        [_rate(label, result, label in best) for label, result in rates.items()],
        [
            _judged(device, names.get(device, ""), [e for e in evidence if e.device == device])
            for device in sorted(devices, reverse=True)
        ],
        [
            Finding(
                f"{names.get(e.device) or e.device.upper()}: {e.text} {e.fix}", True, gain=e.gain
            )
            for e in evidence
            if e.verdict == Health.BAD and e.fix
        ],
        limits,
    )


def _described(results: Sequence[Result], name: str) -> tuple[str, str, str]:
    """A sentence each on the processor, the GPU and the library versions."""
    seen = [result for result in results if result.measurement.fingerprint]
    if not seen:
        return "", "", ""
    # On a cluster, only the jobs that asked for a GPU can speak of it.
    hardware = max(seen, key=lambda r: r.case.device == "gpu").measurement.fingerprint["hardware"]
    cores, gpu = counted(hardware["usable_cores"], "usable core"), hardware["gpu"]
    named = f"No GPU: {gpu['reason']}."
    if gpu["devices"]:
        driver = f", driver {gpu['driver']}" if gpu["driver"] else ""
        unused = "" if any(r.case.device == "gpu" and r.seconds for r in seen) else ", not measured"
        named = f"{name or 'GPU'}: {gpu['devices'][0]}{driver}{unused}."
        if (more := len(gpu["devices"]) - 1) and not name:
            named += f" Not measured: {counted(more, 'other GPU')}."
    versions = {
        f"{title} {version}": None
        for name, title in _VERSIONS.items()
        for result in seen
        if result.seconds and (version := result.measurement.fingerprint["libraries"].get(name))
    }
    processor = f"{hardware['cpu']}, {cores}, {hardware['memory_gib']} GiB."
    return processor, named, ", ".join(versions) + "." * bool(versions)


def _rate(label: str, result: Result, is_limit: bool) -> Rate:
    rate = result.throughput
    assert rate
    details = [formatting.interval(rate)] if rate.low else []
    if result.of_limit and not is_limit:
        details.append(f"{formatting.small_percent(result.of_limit)} of the limit")
    return Rate(
        result.labelled(label), formatting.figure(rate.value), result.unit, ", ".join(details)
    )


def _against_earlier_runs(
    run: Run, archive: Archive, limits: Mapping[str, Result]
) -> Iterator[Evidence]:
    groups: dict[tuple[str, Health], dict[str, float]] = {}
    for label, result in limits.items():
        if (change := archive.against_a_good_day(run, result)) and change.ratio:
            verdict = Health.GOOD if change.ratio.value < 1 + USUAL_THRESHOLD else Health.OPEN
            verdict = Health.BAD if change.verdict == SLOWER else verdict
            name = label.partition(" ")[2]  # without its device
            groups.setdefault((result.case.device, verdict), {})[name] = change.ratio.value
    for (device, verdict), times in groups.items():
        doubt = " That could be noise." if verdict == Health.OPEN else ""
        yield Evidence(
            device,
            verdict,
            f"Against its earlier runs, it reaches: {_shares(times)}.{doubt}",
            "Look for other load, heat or power settings, and at what changed since.",
            max(times.values()),
        )


def _against_peers(
    changes: Sequence[Change], limits: Mapping[str, Result], fix: str
) -> Iterator[Evidence]:
    """Evidence from targets with the same hardware.

    Slow nodes get an empty `fix`, since the report's first finding already names them.
    """
    for device in sorted({change.subject.case.device for change in changes}):
        own = [change for change in changes if change.subject.case.device == device]
        outcomes = list(among_peers(own))
        times = {c.subject.case.key: c.ratio.value for c in own if c.ratio and c.verdict == SLOWER}
        # A GPU's limits are steady enough for one alone to count, such as its memory's.
        slow = {
            label.partition(" ")[2]: times[result.case.key]
            for label, result in limits.items()
            if device == "gpu" and result.case.key in times
        }
        behind = [f"Its {outcome.reason}." for outcome in outcomes if outcome.verdict == FAIL]
        if slow:
            behind = [f"It lags behind its peers, and reaches: {_shares(slow)}."]
        if behind:
            yield Evidence(device, Health.BAD, " ".join(behind), fix, max(times.values()))
        elif outcomes and all(outcome.verdict == PASS for outcome in outcomes):
            text = "It keeps up with its peers, which cannot show a fault that they all have."
            yield Evidence(device, Health.GOOD, text)
        elif fix:
            for outcome in filter(is_suspect, outcomes):
                yield Evidence(
                    device, Health.OPEN, f"Its {outcome.reason}.", gain=1 / (outcome.share or 1)
                )


def _failures(limits: Sequence[Result]) -> Iterator[Evidence]:
    rows = (result.measurement for result in limits if result.case.device == "gpu")
    for row in [row for row in rows if row.status == FAILED][:1]:
        yield Evidence("gpu", Health.BAD, f"{row.case.key} failed on it: {row.reason.rstrip('.')}.")


def _shares(times: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {1 / time:.0%}" for name, time in times.items())


def _link(results: Sequence[Result], known: References) -> Iterator[Evidence]:
    """Evidence of a fault if the GPU's PCIe link is narrower than before, or than its peers'."""
    fault, link = known.narrow_link, link_of(result.measurement for result in results)
    if link and (wider := known.archive.wider_link(known.run, link)):
        fault = f"PCIe link has only {link.lanes} lanes, where it had {wider.lanes} before"
    if fault:
        fix = "Unless the slot is wired that way, reseat the GPU or move it to another slot."
        yield Evidence("gpu", Health.BAD, f"Its {fault}.", fix)


def _judged(device: str, name: str, evidence: Sequence[Evidence]) -> Judged:
    """Combines a device's evidence into one verdict."""
    name = name or f"The {device.upper()}"
    texts = [e.text for e in sorted(evidence, key=lambda e: e.verdict.value)]
    faults = [e for e in evidence if e.verdict == Health.BAD]
    good = [e for e in evidence if e.verdict == Health.GOOD]
    if faults:
        verdict = Health.BAD
        state = "is not healthy" if any(e.is_of_hardware for e in faults) else "has slow software"
    elif any(e.is_of_hardware and e.verdict == Health.OPEN and e.gain > 1 for e in evidence):
        verdict, state = Health.OPEN, "may be slow"
        texts.append("Measure it again on an idle machine, with --again.")
    elif unused := [e for e in evidence if not e.is_of_hardware and e.verdict == Health.OPEN]:
        is_clear = any(not e.could_be_noise for e in unused)
        verdict, state = Health.OPEN, f"{'is not' if is_clear else 'may not be'} fully used"
    elif any(e.is_of_hardware for e in good):
        verdict, state = Health.GOOD, "looks healthy"
    else:
        texts.append(
            f"There is no reference for the hardware itself: {_WHY_NO_REFERENCE[device]}. "
            "Later runs are held against this one."
        )
        verdict, state = Health.OPEN, "has no reference"
        if good:
            verdict, name, state = Health.GOOD, f"{name}'s software", "is healthy"
    return Judged(device, verdict, name, state, " ".join(texts))
