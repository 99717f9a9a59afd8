"""Training against the machine's limits: its share of them, why that is low, and the roofline."""

from collections.abc import Callable, Iterator

from tfdyno.measure.cases import Case
from tfdyno.results import formatting
from tfdyno.results.selection import select
from tfdyno.results.summaries import Result
from tfdyno.studies.limits.findings import ceilings
from tfdyno.studies.presentation import Dot, Finding, Results, Roofline
from tfdyno.studies.training import ARITHMETIC
from tfdyno.studies.training.findings.gpu_load import MOSTLY_BUSY

_LOW = 0.25
_MOSTLY = 0.7
_HOST, _INPUT, _MODEL = "the host", "the input", "too small a model"
_MEANINGS = {
    _HOST: "The device waits for Python between operations or steps.",
    _INPUT: "A batch takes about as long to make as to train on.",
    _MODEL: "Its products are too small to fill the device, and the rest of a step is bound by "
    "memory or by starting operations. That is no fault of the machine.",
}


def teraflops(result: Result) -> float | None:
    operations = result.typical("step_flops")
    return operations * (result.typical("steps") or 1) / result.time / 1e12 if operations else None


def _precision(result: Result) -> str:
    notes = result.measurement.replicates[0].notes
    return next((note.name for note in notes if note.kind == ARITHMETIC), "")


def share_of_limit(result: Result, everything: Results) -> float | None:
    """A convolution that saves multiplications can beat the products, and is then the limit."""
    device, precision = result.case.device, _precision(result)
    limit, rate = ceilings.products(everything, device).get(precision), teraflops(result)
    if not (rate and limit):
        return None
    alike = (r for r in select(everything, device=device) if _precision(r) == precision)
    return rate / max(ceilings.rate_of(limit), *filter(None, map(teraflops, alike)))


def _cause(result: Result, results: Results) -> str:
    """Why a case reaches little of the limit: the input, the host, or too small a model."""
    step = result.time / (result.typical("steps") or 1)
    if (result.typical("input") or 0) > _MOSTLY * step:
        return _INPUT
    if (busy := result.typical("gpu_utilisation")) is not None:
        return _HOST if busy < MOSTLY_BUSY else _MODEL
    compiled = (r for r in results if r.reference is result and result.case.variant == "eager")
    return _HOST if any(r.time < _MOSTLY * result.time for r in compiled) else _MODEL


def low_shares(results: Results, name_of: Callable[[Case], str]) -> Iterator[Finding]:
    groups: dict[tuple[str, str], dict[str, list[str]]] = {}
    # Where a setting lifts the share, the advice names the cause.
    lifted = {r.case.reference for r in results if r.case.tentative and (r.of_limit or 0) >= _LOW}
    results = [result for result in results if not result.case.tentative]
    for result in (r for r in results if r.case.key not in lifted and 0 < (r.of_limit or 0) < _LOW):
        case, share = result.case, formatting.small_percent(result.of_limit)
        how = ", ".join(filter(None, (case.variant, case.params)))
        models = groups.setdefault((case.device, _cause(result, results)), {})
        models.setdefault(name_of(case), []).append(f"{how} {share}")
    for (device, cause), models in groups.items():
        shares = "; ".join(f"the {name} ({'; '.join(modes)})" for name, modes in models.items())
        yield Finding(
            f"Under {_LOW:.0%} of the {device.upper()}'s limit, because of {cause}: {shares}. "
            f"{_MEANINGS[cause]}"
        )


def rooflines(everything: Results, name_of: Callable[[Case], str]) -> Iterator[Roofline]:
    for device in ("gpu", "cpu"):
        own = (r for r in everything if (r.case.study, r.case.device) == ("training", device))
        counted = [
            (r, rate) for r in own if r.of_limit and not r.case.tentative and (rate := teraflops(r))
        ]
        if not (counted and (copy := ceilings.memory(everything, device))):
            continue
        dots = [
            Dot(
                name_of(result.case),
                " ".join(filter(None, (result.case.variant, result.case.backend))),
                result.case.key,
                (result.typical("step_flops") or 1) / (result.typical("step_bytes") or 1),
                rate,
            )
            for result, rate in counted
        ]
        used = {_precision(result) for result, _ in counted}
        roofs = {
            ceilings.PRECISION_NAMES.get(precision, precision): ceilings.rate_of(limit)
            for precision, limit in ceilings.products(everything, device).items()
            if precision in used
        }
        yield Roofline(f"Under the {device.upper()}'s roof", dots, roofs, ceilings.rate_of(copy))
