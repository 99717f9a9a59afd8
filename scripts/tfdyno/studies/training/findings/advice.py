"""Which way of training won. Only one that beat the default is advice, with its line to paste."""

from collections.abc import Iterator, Mapping

from tfdyno.measure.cases import Case
from tfdyno.results import formatting
from tfdyno.results.selection import Lead, clear_lead, counterpart
from tfdyno.results.summaries import Result
from tfdyno.studies.limits.findings.ceilings import rate_of
from tfdyno.studies.presentation import Finding, Results, as_fast
from tfdyno.studies.training import nearest, tuning
from tfdyno.studies.training.findings import names, payoff
from tfdyno.util.text import counted

_LEAST_GAIN = 1.05
_KERAS_DEFAULTS = {"batch_size": 32, "steps_per_execution": 1, "precision": "float32"}
_MODE_ARGUMENTS = {
    "eager": "run_eagerly=True",
    "graph": "jit_compile=False",
    "xla": "jit_compile=True",
}


def _finding(lead: Lead, text: str, code: str) -> Finding:
    """Advice if it has a line to paste, and gains enough."""
    if not (code and lead.ratio.value >= _LEAST_GAIN):
        return Finding(text)
    return Finding(text, True, code, lead.ratio.value, topic=f"{lead.faster.case.device} {code}")


def _nearest(results: Results, result: Result, **change: str) -> Result | None:
    return counterpart(results, result, params=nearest(result.case, **change).params, **change)


def _own_params(lead: Lead) -> str:
    """A clause that names the params which only one of the two cases has, or ""."""
    ours, theirs = (set(side.case.params.split(",")) for side in (lead.faster, lead.slower))
    only_one = sorted((ours ^ theirs) - {""})
    return f", counting {' and '.join(only_one)}" if only_one else ""


def faster_device(results: Results, headline: Result) -> Iterator[Finding]:
    on_cpu = _nearest(results, headline, device="cpu")
    if on_cpu is headline or not (lead := clear_lead(headline, on_cpu)):
        return
    if lead.faster is on_cpu:  # which is advice only if it beats what the GPU does by default
        usual = _nearest(results, headline, variant=_default_mode(results, headline))
        lead = clear_lead(lead.faster, usual or headline)
    if lead:
        faster, slower = lead.faster.case.device.upper(), lead.slower.case.device.upper()
        yield _finding(
            lead,
            f"The {faster} trains the {names.with_backend(headline.case)} "
            f"{as_fast(lead, f' as the {slower}')}{_own_params(lead)}.",
            "export CUDA_VISIBLE_DEVICES=-1" * (faster == "CPU"),
        )


def _line_for_mode(case: Case) -> str:
    mode = "xla" if (case.backend, case.variant) == ("torch", "graph") else case.variant
    return f"model.compile(..., {_MODE_ARGUMENTS[mode]})"


def _default_mode(results: Results, headline: Result) -> str:
    """What Keras does if `compile` is told nothing. On TensorFlow, that is XLA on a GPU only."""
    if backend := headline.case.backend:
        return "eager" if backend == "torch" else "xla"
    has_xla = headline.case.device == "gpu" and _nearest(results, headline, variant="xla")
    return "xla" if has_xla else "graph"


def faster_modes(results: Results, headline: Result) -> Iterator[Finding]:
    default = _default_mode(results, headline)
    for mode in ("eager",) if headline.case.backend else ("eager", "xla"):
        if lead := clear_lead(headline, _nearest(results, headline, variant=mode)):
            faster, slower = lead.faster.case, lead.slower.case
            text = (
                f"On the {faster.device.upper()}, {faster.variant} mode trains the "
                f"{names.with_backend(faster)} {as_fast(lead, f' as {slower.variant} mode')}"
                f"{_own_params(lead)}."
            )
            text += " That is Keras's default." * (faster.variant == default)
            if steps := payoff.payoff_steps(lead.faster):
                text += f" Compiling is repaid after {counted(steps, 'step')}."
            code = _line_for_mode(faster) * (slower.variant == default)
            yield _finding(lead, text, code)


def faster_params(results: Results, headline: Result) -> Iterator[Finding]:
    """In Keras's default mode, where other params were tried in it."""
    usual = _nearest(results, headline, variant=_default_mode(results, headline)) or headline
    if len({r.case.params for r in results if r.case.key.startswith(usual.case.key)}) > 1:
        headline = usual
    case = headline.case
    tried = (r.case.params for r in results if r.case.backend == case.backend)
    for other in filter(
        None, (counterpart(results, headline, params=p) for p in dict.fromkeys(tried))
    ):
        changed = [n for n in _KERAS_DEFAULTS if other.case.settings.get(n) != case.settings.get(n)]
        lead = clear_lead(headline, other) if changed else None
        if not lead or lead.faster is headline:
            continue
        name, value = changed[0], other.case.settings[changed[0]]
        text = (
            f"On the {case.device.upper()}, {name}={value} trains the {names.with_backend(case)} "
            f"{as_fast(lead, f' as {name}={case.settings.get(name)}')}."
        )
        if other.typical("accuracy") is not None:
            new, old = (formatting.fine_percent(r.typical("accuracy")) for r in (other, headline))
            text += f" Its accuracy was {new}, against {old}."
        yield _finding(lead, text, tuning.line_for(name, value) * (value != _KERAS_DEFAULTS[name]))


def faster_backend(results: Results, headline: Result) -> Iterator[Finding]:
    """Compares another back end with TensorFlow, each in its fastest mode."""
    case = headline.case
    params = case.params.removeprefix(f"backend={case.backend}").lstrip(",")
    ours, theirs = (
        max(
            filter(
                None,
                (counterpart(results, headline, variant=m, params=own) for m in _MODE_ARGUMENTS),
            ),
            key=rate_of,
            default=None,
        )
        for own in (case.params, params)
    )
    if ours and ours is not theirs and (lead := clear_lead(ours, theirs)):
        faster, slower = (
            f"{names.BACKENDS[side.case.backend]} in {side.case.variant} mode"
            for side in (lead.faster, lead.slower)
        )
        text = f"On the {case.device.upper()}, {faster} trains the {names.model(case)} "
        text += f"{as_fast(lead, f' as {slower}')}."
        code = f"export KERAS_BACKEND={case.backend}"
        if ours.case.variant != _default_mode(results, ours):
            code += f"\n{_line_for_mode(ours.case)}"
        yield _finding(lead, text, code * (lead.faster is ours))


def tuned_settings(results: Results) -> Iterator[Finding]:
    """Advice for each setting that clearly won with some model, and a sentence on the others."""
    for device in ("gpu", "cpu"):
        tried: dict[tuning.Change, list[Result]] = {}
        for result in (r for r in results if r.case.device == device and _is_tuned(r)):
            tried.setdefault(tuning.change_of(result.case) or ("", ""), []).append(result)
        for change, rows in tried.items():
            if won := sorted(filter(_has_won, rows), key=_gain, reverse=True):
                text = f"On the {device.upper()}, {_setting(change)} trains {_gains(won, True)}."
                if lost := list(filter(_has_lost, rows)):
                    text += f" It slows {_gains(lost)}."
                if others := list(filter(_is_even, rows)):
                    text += f" It does not clearly help {_gains(others)}."
                text += " Check your accuracy with it." * (change[0] == "precision")
                yield Finding(text, True, tuning.line_for(*change), _gain(won[0]))
        rest = {change: rows for change, rows in tried.items() if not any(map(_has_won, rows))}
        if rest and len(rest) < len(tried):
            yield Finding(f"Other settings did not help on the {device.upper()}.{_outcomes(rest)}")
        elif rest:
            yield Finding(
                f"For training on the {device.upper()}, keep {_present(results)}: nothing that was "
                f"tried is better.{_outcomes(rest)}",
                may_lead=True,
            )


def _outcomes(tried: Mapping[tuning.Change, Results]) -> str:
    """Sentences on settings that did not win."""
    text = ""
    for opening, fits in (("No clear gain came", _is_even), ("A clear loss came", _has_lost)):
        clauses = [
            f"{_setting(change)} for {_gains(fitting)}"
            for change, rows in tried.items()
            if (fitting := list(filter(fits, rows)))
        ]
        text += f" {opening} from {'; and from '.join(clauses)}." * bool(clauses)
    return text


def _present(results: Results) -> str:
    """The plain rows have the user's own variable, if it is set."""
    seen = (result.measurement.fingerprint.get("variables", {}) for result in results)
    own = next(filter(None, (known.get(tuning.ONEDNN_VARIABLE) for known in seen)), None)
    return f"{tuning.ONEDNN_VARIABLE}={own} and the other defaults" if own else "the defaults"


def _is_tuned(result: Result) -> bool:
    """Whether it tried a setting other than the default, often enough to tell."""
    change, ratio, plain = tuning.change_of(result.case), result.speedup, result.reference
    if not (change and ratio and ratio.low and plain):
        return False
    return change[0] != "onednn" or result.typical("onednn") != plain.typical("onednn")


def _gain(result: Result) -> float:
    return result.speedup.value if result.speedup else 1


def _has_won(result: Result) -> bool:
    return bool(result.speedup and result.speedup.differs_from_one) and _gain(result) >= _LEAST_GAIN


def _has_lost(result: Result) -> bool:
    return bool(result.speedup and result.speedup.differs_from_one) and _gain(result) < 1


def _is_even(result: Result) -> bool:
    return not (_has_won(result) or _has_lost(result))


def _setting(change: tuning.Change) -> str:
    name, value = change
    if name == "threads":
        return f"using {counted(int(value), 'thread')}"
    return f"turning oneDNN {value}" if name == "onednn" else str(value)


def _gains(rows: Results, is_faster: bool = False) -> str:
    clauses = []
    for row, ratio in ((row, row.speedup) for row in rows):
        assert ratio
        times, interval = f"{formatting.figure(ratio.value)}×", formatting.interval(ratio)
        gain = f"{times} as fast ({interval})" if is_faster else f"({times}, {interval})"
        clauses.append(f"the {names.model(row.case)} {gain}")
    return " and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))
