"""Evidence of a device's health, from references outside its own limits.

A slow machine lowers its own limits too, so they alone cannot show a fault.
"""

from collections.abc import Iterator

from tfdyno.results import formatting
from tfdyno.results.selection import select
from tfdyno.results.summaries import Result
from tfdyno.studies import limits
from tfdyno.studies.limits.findings import ceilings
from tfdyno.studies.limits.findings.sheets import Figure, Sheet, sheet_of
from tfdyno.studies.presentation import Evidence, Health, Results

_SLOW_BUILD, _KEEPS_UP = 0.6, 0.85  # of BLAS's rate
_FAR_BELOW = 0.7  # the share of a bound under which a rate without an interval is bad
_FADED = 0.8  # of the first rate
SOME_THROTTLING = 0.1
COOLING = "Check its cooling and its power supply."


def evidence(results: Results) -> Iterator[Evidence]:
    yield from _against_blas(results)
    yield from _against_the_sheet(results)
    for load in select(results, workload=limits.SUSTAINED):
        yield _under_load(load)


def _verdict(value: float, high: float | None, least: float) -> Health:
    """GOOD from `least` on, BAD if the interval's top, `high`, is below that, and else OPEN."""
    if value >= least:
        return Health.GOOD
    return Health.BAD if (high or value / _FAR_BELOW) < least else Health.OPEN


def _against_blas(results: Results) -> Iterator[Evidence]:
    for result in select(results, workload=limits.MATMUL, device="cpu", params=""):
        if ratio := result.speedup:
            name = "PyTorch" if result.case.backend else "TensorFlow"
            verdict = _verdict(ratio.value, ratio.high, _SLOW_BUILD)
            if verdict == Health.GOOD and ratio.value < _KEEPS_UP:
                verdict = Health.OPEN
            is_off = not result.case.backend and result.typical("onednn") == 0
            yield Evidence(
                "cpu",
                verdict,
                f"{name}{', with oneDNN off,' * is_off} multiplies {formatting.gain(ratio)} as "
                "fast as NumPy's BLAS.",
                f"Under {_SLOW_BUILD}× is a slow build. Unset any ONEDNN_MAX_CPU_ISA, or hold "
                "another build against it with `tfdyno versus`.",
                gain=1 / ratio.value,
                is_of_hardware=False,
                could_be_noise=not ratio.differs_from_one,
            )


def on_the_sheet(results: Results) -> tuple[Sheet | None, dict[str, tuple[Result, Figure]]]:
    """The GPU's data sheet, and each measured rate that it lists, with the sheet's figure."""
    rates = ceilings.products(results, "gpu")
    rates |= {limits.MEMORY: copy} if (copy := ceilings.memory(results, "gpu")) else {}
    seen = (result.measurement.fingerprint.get("hardware") for result in rates.values())
    if not ((hardware := next(seen, None)) and (sheet := sheet_of(hardware))):
        return None, {}
    return sheet, {
        ceilings.PRECISION_NAMES.get(name, name): (result, sheet.figures[name])
        for name, result in rates.items()
        if name in sheet.figures
    }


def normal_range(figure: Figure) -> str:
    if not figure.normal:
        return formatting.NOTHING
    low, high = (end / figure.on_paper for end in figure.normal)
    return f"{100 * low:.0f} to {high:.0%}"


def _against_the_sheet(results: Results) -> Iterator[Evidence]:
    sheet, rates = on_the_sheet(results)
    if not (sheet and rates):
        return
    shares, verdicts, gain = [], set(), 1.0
    for name, (result, figure) in rates.items():
        rate = result.throughput
        assert rate
        shares.append(f"{name} {rate.value / figure.on_paper:.0%}")
        if figure.normal:
            verdicts.add(_verdict(rate.value, rate.high, figure.normal[0]))
            shares[-1] += f" (normal: {normal_range(figure)})"
            gain = max(gain, figure.normal[0] / rate.value)
    fix = "Stop other programs on the GPU, and look at its power limit and clocks: nvidia-smi -q."
    if sheet.name.startswith("Apple"):
        fix = "Stop other programs, plug the Mac in, and turn Low Power Mode off."
    worst = next((verdict for verdict in Health if verdict in verdicts), Health.OPEN)
    text = f"It reaches these shares of its data sheet: {', '.join(shares)}."
    yield Evidence("gpu", worst, text, fix, gain)


def _under_load(load: Result) -> Evidence:
    first, last = (load.typical(f"{end}_tflops") or 1 for end in ("first", "last"))
    text = (
        f"Under {load.case.size.removesuffix('s')} s of load its rate went from "
        f"{formatting.figure(first)} to {formatting.figure(last)} TFLOP/s"
    )
    clocks = [load.typical(f"{end}_clock") for end in ("first", "last")]
    if all(clocks):
        text += f", and its clock from {' to '.join(map(formatting.count, clocks))} MHz"
    share, is_throttled = load.typical("gpu_throttled") or 0, False
    if share > SOME_THROTTLING:
        text, is_throttled = f"{text}. It throttled {share:.0%} of the time", True
    elif times := load.typical("cpu_throttlings"):
        text += f". Its cores were slowed for heat {times:,.0f} times"
    elif (load.typical("gpu_power_capped") or 0) > SOME_THROTTLING:
        text += ". It ran at its power cap, which is normal"
    verdict = Health.BAD if is_throttled or last < _FADED * first else Health.GOOD
    fix = COOLING if is_throttled else f"{COOLING} On a shared machine, run it again."
    return Evidence(load.case.device, verdict, f"{text}.", fix, max(1, first / last))
