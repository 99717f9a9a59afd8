"""The answer for one script on one device. The terminal, the JSON and the page all show this."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from tfdyno.explain import cases
from tfdyno.explain.cases import COMBINED, FIT, FIXES, INPUT, PATCH, PATCHED, SCRIPT, STAGES, STEP
from tfdyno.explain.observations import PRECISION, Cause, Change, CostLine, Observations, StageLine
from tfdyno.measure.cases import FAILED, SKIPPED
from tfdyno.probe import ledger
from tfdyno.results.statistics import Estimate, geometric_mean
from tfdyno.results.summaries import Result

BOTH = "both"
_CLEARLY_SLOWER = 1.3  # one half than the other, to be the bound by itself
_LEAST_SHARE, _MOST_COSTS = 0.005, 12  # that are shown
_LEAST_GAIN = 1.05  # that a fix's whole interval must exceed
_MAIN_CAUSE = 0.45  # the share of a cost from which a cause gives it its line


@dataclass(frozen=True)
class StageTime:
    stage: StageLine
    seconds: Estimate  # for an example
    share: float  # of the input's time


@dataclass(frozen=True)
class Cost:
    what: CostLine
    seconds: float
    share: float  # of the whole script's time
    causes: Sequence[Cause] = ()


@dataclass(frozen=True)
class Projected:
    """A whole run of the script."""

    seconds: Estimate
    is_complete: bool  # if not, it takes longer than that
    costs: Sequence[Cost]  # largest first
    python: str
    has_fit: bool
    remarks: Sequence[str]


@dataclass(frozen=True)
class TimedFix:
    variant: str
    change: Change
    speedup: Estimate

    @property
    def name(self) -> str:
        return FIXES.get(self.variant, "together")

    @property
    def is_of_script(self) -> bool:
        """Whether its gain is that of the whole script, rather than of its training alone."""
        return self.variant in PATCHED

    @property
    def is_clear(self) -> bool:
        return (self.speedup.low or 0) >= _LEAST_GAIN


@dataclass(frozen=True)
class SkippedFix:
    variant: str
    reason: str
    cause: str  # NO_GAIN, NOT_APPLICABLE, or empty

    @property
    def name(self) -> str:
        return FIXES[self.variant]


@dataclass(frozen=True)
class Disk:
    """What the disk under the input's files could feed, in examples/s, if they were not cached."""

    one_reader: Estimate
    many_readers: Estimate
    example_bytes: float


@dataclass(frozen=True)
class Explanation:
    script: str
    target: str
    device: str
    parts: Sequence[str]  # which of `dataset` and `model` were called; none if it was run
    projected: Projected | None  # None in runs from before it was measured
    whole: Result  # of `fit`, or of the half that there is; or else of the script
    rates: Mapping[str, Estimate | None]  # of the input, the step and `fit`
    disk: Disk | None  # None if the input reads no files
    bound: str | None  # INPUT, STEP or BOTH; None for half a script
    most_gain: Estimate | None  # if the slower half became as fast as the other
    stages: Sequence[StageTime]  # in the pipeline's order
    timed: Sequence[TimedFix]  # best first
    combined: TimedFix | None
    patch: TimedFix | None  # the best clear gain of a changed script, if that was asked for
    has_sought_patch: bool
    skipped: Sequence[SkippedFix]
    warnings: Sequence[str]
    remarks: Sequence[str]

    @property
    def costliest(self) -> StageTime | None:
        return max(self.stages, key=lambda stage: stage.share, default=None)

    @property
    def main_costs(self) -> list[Cost]:
        costs = self.projected.costs if self.projected else ()
        return [cost for cost in costs if cost.share >= _LEAST_SHARE][:_MOST_COSTS]

    @property
    def advice(self) -> list[TimedFix]:
        return [fix for fix in self.timed if fix.is_clear]


def explanations(results: Sequence[Result]) -> Iterator[Explanation]:
    """One for each script, target and device of which something could be timed."""
    groups: dict[tuple[str, str, str], list[Result]] = {}
    for result in (result for result in results if result.case.study == cases.STUDY):
        place = result.case.workload, result.measurement.target, result.case.device
        groups.setdefault(place, []).append(result)
    for place, rows in groups.items():
        done = {result.case.variant: result for result in rows if result.seconds}
        if not (whole := done.get(FIT) or done.get(INPUT) or done.get(STEP) or done.get(SCRIPT)):
            continue
        timed = filter(None, (_timed_fix(done[variant]) for variant in done if variant in FIXES))
        fixes = sorted(timed, key=lambda fix: -fix.speedup.value)
        has_sought_patch = any(result.case.variant == PATCH for result in rows)
        skipped = (r.measurement for r in rows if r.measurement.status in (SKIPPED, FAILED))
        stages = _stages(done[STAGES]) if STAGES in done else []
        # Some versions of TensorFlow are as fast in float16, and then it is no cause.
        is_float16_fast = any(
            (r.case.variant, r.measurement.cause) == ("float32", cases.NO_GAIN) for r in rows
        )
        yield Explanation(
            *place,
            parts=whole.case.settings.get("parts", ()),
            projected=_projected(done[SCRIPT], stages, is_float16_fast) if SCRIPT in done else None,
            whole=whole,
            rates={n: done[n].throughput if n in done else None for n in (INPUT, STEP, FIT)},
            disk=_disk(done),
            bound=_bound(done),
            most_gain=_most_gain(done),
            stages=stages,
            timed=fixes,
            combined=_combined(
                done, [fix for fix in fixes if fix.is_clear and not fix.is_of_script]
            ),
            patch=_patch(done, fixes) if has_sought_patch else None,
            has_sought_patch=has_sought_patch,
            skipped=[
                SkippedFix(row.case.variant, row.reason, row.cause)
                for row in skipped
                if row.case.variant in FIXES
            ],
            warnings=[label.text for label in _observed(whole).labels],
            remarks=_observed(whole).remarks if whole.case.variant != SCRIPT else (),
        )


def _observed(result: Result) -> Observations:
    return Observations.of(result.measurement.replicates[-1])


def _projected(
    result: Result, stages: Sequence[StageTime], is_float16_fast: bool
) -> Projected | None:
    if not ((latest := _observed(result).whole) and result.seconds):
        return None
    spent: dict[CostLine, float] = defaultdict(float)
    for replicate in result.measurement.replicates:
        for line, seconds in (Observations.of(replicate).whole or latest).costs:
            spent[line] += seconds
    # Rounds may differ in the line at which the set-up spends most.
    setups = sorted((line for line in spent if line.kind == ledger.SETUP), key=spent.__getitem__)
    for line in setups[:-1]:
        spent[setups[-1]] += spent.pop(line)
    stage = max(stages, key=lambda timed: timed.share).stage if stages else None
    costs, total = [], sum(spent.values())
    wholes = (Observations.of(replicate).whole for replicate in result.measurement.replicates)
    found = next((whole.causes for whole in wholes if whole and whole.causes), ())
    for line in sorted(spent, key=lambda line: -spent[line]):
        share, causes = spent[line] / total, [cause for of, cause in found if of == line]
        if is_float16_fast:
            causes = [cause for cause in causes if cause.name != PRECISION]
        if line == latest.timed_input and stage and stage.file:
            line = replace(line, name=stage.name, file=stage.file, line=stage.line)
        # Those that say why come before the plain parts.
        if main := next((cause for cause in causes if cause.share >= _MAIN_CAUSE), None):
            name = line.name if main.text else main.name.removeprefix("the ")
            line = replace(line, name=name, file=main.file, line=main.line)
        costs.append(Cost(line, share * result.seconds.value, share, causes))
    facts = latest.python, latest.has_fit, _observed(result).remarks
    return Projected(result.seconds, latest.is_complete, costs, *facts)


def _disk(done: Mapping[str, Result]) -> Disk | None:
    one, many = done.get(cases.DISK), done.get(cases.PARALLEL_DISK)
    if not (one and one.throughput and many and many.throughput):
        return None
    return Disk(one.throughput, many.throughput, one.typical("example_bytes") or 0)


def _bound(done: Mapping[str, Result]) -> str | None:
    if INPUT not in done and STEP in done and FIT in done:  # then the waits for it must tell
        waits = done[FIT].time / done[STEP].time - 1
        return INPUT if waits > _CLEARLY_SLOWER - 1 else STEP
    if not (INPUT in done and STEP in done):
        return None
    ratio = done[INPUT].speed_against(done[STEP])
    return BOTH if ratio.factor < _CLEARLY_SLOWER else STEP if ratio.value > 1 else INPUT


def _most_gain(done: Mapping[str, Result]) -> Estimate | None:
    halves = [done[name] for name in (INPUT, STEP) if name in done]
    if not (FIT in done and STEP in done and (INPUT in done or _bound(done) == INPUT)):
        return None
    return min(halves, key=lambda half: half.time).speed_against(done[FIT])


def _stages(result: Result) -> list[StageTime]:
    """Stages that one call made several times count as one."""
    replicates = result.measurement.replicates
    by_round: dict[tuple[str, str, int], list[float]] = {}
    seen: dict[tuple[str, str, int], Counter[StageLine]] = {}  # rounds may differ in its nature
    for at, replicate in enumerate(replicates):
        for stage, seconds in Observations.of(replicate).stages:
            key = stage.name, stage.file, stage.line
            by_round.setdefault(key, [0] * len(replicates))[at] += seconds
            seen.setdefault(key, Counter())[stage] += 1
    means = {
        key: geometric_mean(known)
        for key, times in by_round.items()
        if (known := [seconds for seconds in times if seconds > 0])
    }
    total = sum(mean.value for mean in means.values())
    return [
        StageTime(seen[key].most_common(1)[0][0], mean, mean.value / total)
        for key, mean in means.items()
    ]


def _timed_fix(result: Result) -> TimedFix | None:
    if not (gain := result.speedup):
        return None
    return TimedFix(result.case.variant, _observed(result).change or Change(), gain)


def _combined(done: Mapping[str, Result], advice: Sequence[TimedFix]) -> TimedFix | None:
    """The best fixes together, unless one of them was not seen to help, alone or among them."""
    together = _timed_fix(done[COMBINED]) if COMBINED in done else None
    if not (together and together.is_clear):
        return None
    are_advised = {*together.change.parts} <= {fix.variant for fix in advice}
    adds = not advice or (done[COMBINED].speed_against(done[advice[0].variant]).low or 0) > 1
    return together if are_advised or adds else None


def _patch(done: Mapping[str, Result], fixes: Sequence[TimedFix]) -> TimedFix | None:
    together = _timed_fix(done[PATCH]) if PATCH in done else None
    clear = (fix for fix in (*fixes, together) if fix and fix.is_clear and fix.change.edits)
    return max(clear, key=lambda fix: fix.speedup.value, default=None)
