"""What the report says of the training study."""

from collections.abc import Iterator

from tfdyno.results import formatting
from tfdyno.results.summaries import Result
from tfdyno.studies.presentation import Finding, Results, Section
from tfdyno.studies.training import COMPILED_MODE, RESNET50
from tfdyno.studies.training.findings import advice, gpu_load, names, payoff, published, shares
from tfdyno.util.files import JsonObject


def _headlines(results: Results) -> list[Result]:
    """Each back end's usual compiled mode, at the first value of each axis."""
    chosen: dict[tuple[str, str, str], Result] = {}
    for result in (r for r in results if r.seconds):
        case = result.case
        if case.variant == COMPILED_MODE.get(case.backend):
            chosen.setdefault((case.workload, case.device, case.backend), result)
    # Failing that, any mode, or another back end would stand alone.
    has_others = any(result.case.backend for result in results)
    for result in (r for r in results if r.seconds and has_others):
        chosen.setdefault((result.case.workload, result.case.device, result.case.backend), result)
    return list(chosen.values())


def _rates(everything: Results) -> dict[str, Result]:
    """Each device's rate for the top of the page: ResNet-50, or else the largest model."""
    rates, results = {}, [result for result in everything if result.case.study == "training"]
    for device in ("gpu", "cpu"):
        if own := [result for result in _headlines(results) if result.case.device == device]:
            chosen = max(
                own, key=lambda r: (r.case.workload == RESNET50, r.typical("step_flops") or 0)
            )
            rates[f"{device.upper()}, training the {names.with_backend(chosen.case)}"] = chosen
    return rates


def _findings(results: Results) -> Iterator[Finding]:
    yield from advice.tuned_settings(results)
    plain = [result for result in results if not result.case.tentative]
    yield from map(Finding, gpu_load.bound_by_the_host(plain, names.with_backend))
    for headline in _headlines(plain):
        yield from advice.faster_device(plain, headline)
        yield from advice.faster_modes(plain, headline)
        yield from advice.faster_params(plain, headline)
        yield from advice.faster_backend(plain, headline)
    yield from shares.low_shares(results, names.model)
    yield from map(Finding, gpu_load.power_cap(results))


def _derive(result: Result, settings: JsonObject) -> dict[str, float | None]:
    target = settings.get("target_accuracy")
    to_target = None
    if isinstance(target, int | float):
        to_target = payoff.seconds_to_accuracy(result, target)
    newer = {
        "tflops": shares.teraflops(result),
        "cached_compile_seconds": payoff.compile_seconds(result, cached=True),
    }
    return {
        "compile_seconds": payoff.compile_seconds(result),
        "payoff_steps": payoff.payoff_steps(result),
        "seconds_to_accuracy": to_target,
    } | {name: value for name, value in newer.items() if value is not None}


def _remark(results: Results, settings: JsonObject) -> str:
    if not any(result.metrics.get("seconds_to_accuracy") for result in results):
        return ""
    return f"The target is a test accuracy of {settings['target_accuracy']:.1%}."


def _introduction(results: Results) -> str:
    has = {word for result in results for word in (result.case.workload, result.case.variant)}
    return (
        "Keras trains each model on the preprocessed shards, from the same weights and in the "
        "same order. The rate is that of the steps after the first few, so it leaves out "
        "start-up and compiling."
        + " The limit is the rate of large matrix products, in the precision that was used."
        * any(result.of_limit for result in results)
        + " Graph mode's compiling is repaid once it has caught up with eager mode."
        * ({"graph", "eager"} <= has)
        + " XLA's compiling is repaid once it has caught up with graph mode."
        * ({"graph", "xla"} <= has)
        + " ResNet-50 trains on synthetic images." * (RESNET50 in has)
    )


SECTION = Section(
    title="Training",
    introduction=_introduction,
    chart_title=names.model,
    verb="Training the ",
    detail=lambda case: case.size + " examples an epoch" * (case.workload != RESNET50),
    highlighted=("graph",),
    time_heading="Epoch",
    columns={
        "TFLOP/s": ("tflops", formatting.figure),
        "Of limit": ("of_limit", formatting.small_percent),
        "Start-up": ("startup_seconds", formatting.duration),
        "Compiling": ("compile_seconds", formatting.duration),
        "From its cache": ("cached_compile_seconds", formatting.duration),
        "Of it tracing": ("tracing_seconds", formatting.duration),
        "Repaid at step": ("payoff_steps", formatting.count),
        "Test accuracy": ("accuracy", formatting.fine_percent),
        "To target": ("seconds_to_accuracy", formatting.duration),
        "Peak memory": ("peak_memory_bytes", formatting.size),
        "GPU memory": ("peak_gpu_memory_bytes", formatting.size),
        "GPU busy": ("gpu_utilisation", formatting.percent),
        "Joules an epoch": ("gpu_joules", formatting.figure),
        "Throttled": ("gpu_throttled", formatting.percent),
        "At power cap": ("gpu_power_capped", formatting.percent),
    },
    summary_columns={"accuracy": ("accuracy", formatting.fine_percent)},
    headlines=_headlines,
    findings=_findings,
    derive=_derive,
    remark=_remark,
    tables=published.classic_table,
    is_own=lambda case: "digest" in case.settings,
    weight=2,
    share_of_limit=shares.share_of_limit,
    rooflines=lambda everything: shares.rooflines(everything, names.model),
    rates=_rates,
    evidence=gpu_load.throttling,
)
