"""An explanation as `tfdyno explain --json` prints it."""

from collections.abc import Iterable, Iterator

from tfdyno.explain.findings import sentences
from tfdyno.explain.findings.explanation import Cost, Disk, Explanation, StageTime, TimedFix
from tfdyno.explain.observations import Cause
from tfdyno.probe import notebooks
from tfdyno.util.files import JsonObject


def answers(
    explained: Iterable[Explanation], patched: Explanation | None = None, diff: str = ""
) -> Iterator[JsonObject]:
    """`diff` is the patch of the answer `patched`."""
    for answer in explained:
        patch = answer.patch if answer is patched else None
        rates, projected = answer.rates.items(), answer.projected
        yield {
            "job": answer.script,
            "target": answer.target,
            "device": answer.device,
            "python": projected and projected.python,
            "seconds": projected and projected.seconds.value,
            "seconds_low": projected and projected.seconds.low,
            "seconds_high": projected and projected.seconds.high,
            "complete": projected and projected.is_complete,
            "costs": list(map(_cost, projected.costs if projected else ())),
            "bound": answer.bound,
            "rates": {name: rate and rate.value for name, rate in rates},
            "rates_low": {name: rate and rate.low for name, rate in rates},
            "rates_high": {name: rate and rate.high for name, rate in rates},
            "disk": answer.disk and _disk(answer.disk),
            "most_gain": answer.most_gain and answer.most_gain.value,
            "stage": answer.costliest and _stage(answer.costliest),
            "advice": list(map(_advice, answer.advice)),
            "combined": answer.combined and _advice(answer.combined),
            "patch": patch and _advice(patch) | {"diff": diff},
            "findings": [sentence.text for sentence in sentences.main_sentences(answer)],
        }


def _disk(disk: Disk) -> JsonObject:
    rates = {"one_reader": disk.one_reader.value, "many_readers": disk.many_readers.value}
    return rates | {"example_bytes": disk.example_bytes}


def _place(name: str, line: int) -> JsonObject:
    file, cell = notebooks.file_and_cell(name)
    return {"file": file or None, "line": line or None} | ({"cell": cell} if cell else {})


def _cost(cost: Cost) -> JsonObject:
    what = cost.what
    figures = {"kind": what.kind, "seconds": cost.seconds, "share": cost.share}
    more = {"name": what.name or None, "causes": list(map(_cause, cost.causes))}
    return figures | _place(what.file, what.line) | more


def _cause(cause: Cause) -> JsonObject:
    said = {"share": cause.share, "text": sentences.cause_in_words(cause)}
    return {"name": cause.name.removeprefix("the "), **_place(cause.file, cause.line), **said}


def _stage(timed: StageTime) -> JsonObject:
    stage = timed.stage
    return {"name": stage.name, **_place(stage.file, stage.line), "share": timed.share}


def _advice(fix: TimedFix) -> JsonObject:
    return {
        "remedy": fix.variant,
        "change": sentences.change_of(fix),
        "diff": fix.change.diff,
        "of": "script" if fix.is_of_script else "training",
        "speedup": fix.speedup.value,
        "speedup_low": fix.speedup.low,
        "speedup_high": fix.speedup.high,
    }
