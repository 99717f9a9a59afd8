"""What the report says of the inference study."""

from collections.abc import Iterator
from statistics import median, quantiles

from tfdyno.measure.cases import Case
from tfdyno.results import formatting
from tfdyno.results.selection import clear_lead, counterpart, select
from tfdyno.results.summaries import Result
from tfdyno.studies.inference import LATENCY, PREDICT
from tfdyno.studies.limits.findings.ceilings import rate_of
from tfdyno.studies.presentation import Finding, Results, Section, as_fast
from tfdyno.studies.training.findings import names, shares
from tfdyno.util.files import JsonObject

_FEWEST_FOR_A_TAIL = 100
_WORTH_A_CHANGE = 1.1
# From the plainest.
_WAYS = {PREDICT: "predict", "call": "a direct call", "graph": "a graph", "xla": "an XLA graph"}


def _derive(result: Result, settings: JsonObject) -> dict[str, float | None]:
    calls = [call for r in result.measurement.replicates for call in r.timings.get(LATENCY, ())]
    has_tail = len(calls) >= _FEWEST_FOR_A_TAIL
    return {
        "tflops": shares.teraflops(result),
        "median_seconds": median(calls) if calls else None,
        "p99_seconds": quantiles(calls, n=100, method="inclusive")[-1] if has_tail else None,
    }


def _best(ways: Results) -> Result:
    """The plainest way that no later one clearly beats."""
    best, *others = ways
    for other in others:
        lead = clear_lead(other, best)
        if lead and lead.faster is other and lead.ratio.value > _WORTH_A_CHANGE:
            best = other
    return best


def _findings(results: Results) -> Iterator[Finding]:
    for predict in select(results, variant=PREDICT):
        ways = list(filter(None, (counterpart(results, predict, variant=way) for way in _WAYS)))
        case, best = predict.case, _best(ways)
        subject = f"the {names.model(case)} on the {case.device.upper()}"
        is_single = case.size == "1"
        if is_single:
            yield Finding(f"One example through {subject} takes: {'; '.join(map(_latency, ways))}.")
        if best is predict or not (lead := clear_lead(best, predict)):
            continue
        task = "For one example at a time" if is_single else f"In batches of {case.size}"
        rate = f"{formatting.figure(rate_of(best))} examples/s"
        yield Finding(
            f"{task}, {_WAYS[best.case.variant]} runs {subject} "
            f"{as_fast(lead, ' as model.predict')}, "
            + (f"in {formatting.duration(best.time)}." if is_single else f"at {rate}."),
            may_lead=True,
            code=best.case.settings.get("code", ""),
            gain=lead.ratio.value,
            topic=f"{PREDICT} {case.device} {is_single}",
        )


def _latency(result: Result) -> str:
    typical, tail = (result.metrics.get(f"{name}_seconds") for name in ("median", "p99"))
    text = f"{formatting.duration(typical or result.time)} by {_WAYS[result.case.variant]}"
    return text + f" (99th percentile {formatting.duration(tail)})" * bool(tail)


def _chart_title(case: Case) -> str:
    amount = "one example" if case.size == "1" else f"batches of {case.size}"
    return f"{names.model(case)}, {amount}"


def _rates(everything: Results) -> dict[str, Result]:
    """Each device's best rate in batches, of its first model."""
    rates = {}
    batched = [r for r in everything if r.case.study == "inference" and r.seconds and r.work > 1]
    for device in ("gpu", "cpu"):
        if own := [result for result in batched if result.case.device == device]:
            best = max(select(own, workload=own[0].case.workload), key=rate_of)
            how = f"in batches, by {_WAYS.get(best.case.variant, best.case.variant)}"
            rates[f"{device.upper()}, running the {names.model(best.case)} {how}"] = best
    return rates


SECTION = Section(
    title="Inference",
    introduction=lambda results: (
        "Ways to get a model's scores for a NumPy array: model.predict, a direct call, and that "
        "call in a tf.function, as a graph or compiled by XLA. In batches, predict gets eight at "
        "once, since it is meant for many."
        + " The limit is the rate of large matrix products."
        * any(r.of_limit for r in results)
    ),
    chart_title=_chart_title,
    verb="Running the ",
    highlighted=("graph",),
    time_heading="Batch",
    columns={
        "Median": ("median_seconds", formatting.duration),
        "99th percentile": ("p99_seconds", formatting.duration),
        "Of limit": ("of_limit", formatting.small_percent),
        "First call": ("first_seconds", formatting.duration),
    },
    headlines=lambda results: [r for r in select(results) if r.case.variant in ("graph", "xla")],
    findings=_findings,
    derive=_derive,
    is_own=lambda case: "digest" in case.settings,
    share_of_limit=shares.share_of_limit,
    rates=_rates,
    weight=2,
)
