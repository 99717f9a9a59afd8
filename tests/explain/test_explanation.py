import pytest

from runs_support import row, run_of
from tfdyno.explain.findings import answers as as_json
from tfdyno.explain.findings.explanation import explanations
from tfdyno.explain.observations import PRECISION, Cause, CostLine, Observations, Whole
from tfdyno.measure.cases import Case, Note
from tfdyno.report import contents, page, summary
from tfdyno.results.summaries import summarise

FIT = "job/my.py/fit/cpu/1000"
MARKUP = "\t</pre><script>```"


def answers(run):
    explained = list(explanations(summarise(run)))
    return as_json.answers(explained, explained[0], "the diff")


def script_row(variant, seconds, *notes, **values):
    measurement = row(FIT.replace("fit", variant), seconds)
    is_main = variant in ("fit", "input", "step")
    reference = "" if variant in ("fit", "stages") else FIT
    measurement.case = Case(
        *measurement.case.key.split("/"), reference=reference, tentative=not is_main
    )
    for replicate in measurement.replicates:
        replicate.notes, replicate.values = list(notes), values
    return measurement


def script_run(supply, step, *more):
    stages = Note("stage", "", "range", "/a/my.py", 3), Note("stage", "gil", "map", "/a/my.py", 4)
    rows = [
        script_row("fit", max(supply, step)),
        script_row("input", supply),
        script_row("step", step),
    ]
    rows += [script_row("stages", supply, *stages, stage_seconds=[1, 3]), *more]
    run = run_of(row("training/cnn/graph/cpu/512", 1))
    run.measurements += rows
    for measurement in rows:
        measurement.run = run.name
    return run


def fix(name, seconds, *notes):
    return script_row(name, seconds, Note("change", f"Do {name}.", code=f"+{MARKUP}"), *notes)


@pytest.mark.parametrize("supply, step, bound", [(4, 1, "input"), (1, 4, "step"), (1, 1.1, "both")])
def test_the_slower_side_is_the_bound(supply, step, bound):
    (answer,) = answers(script_run(supply, step))
    assert (answer["bound"], answer["advice"]) == (bound, [])
    assert answer["most_gain"] == pytest.approx(max(supply, step) / min(supply, step))
    assert answer["stage"] == {
        "name": "map",
        "file": "/a/my.py",
        "line": 4,
        "share": pytest.approx(0.75),
    }
    text = " ".join(answer["findings"])
    assert "Nothing that was tried helps" in text and ("GIL" in text) == (bound != "step")


def test_half_a_script_has_no_bound():
    (answer,) = answers(run_of(script_row("input", 2)))
    assert (answer["bound"], answer["stage"]) == (None, None)
    assert answer["rates"] == {"input": pytest.approx(0.5, rel=1e-3), "step": None, "fit": None}


def test_only_clear_gains_are_advice_and_the_best_is_first():
    fixes = [fix("parallel", 2), fix("cache", 1, Note("caveat", "Later."))]
    fixes += [
        fix("prefetch", 3.9),
        fix("reads", [1, 9, 2, 5, 1]),
        script_row("xla", "skipped"),
    ]
    together = fix("combined", 0.5, Note("part", name="cache"), Note("part", name="prefetch"))
    (answer,) = answers(script_run(4, 1, *fixes, together))
    gains = [(advice["change"], round(advice["speedup_low"])) for advice in answer["advice"]]
    assert gains == [("Do cache. Later.", 4), ("Do parallel.", 2)]
    assert answer["combined"]["speedup"] == pytest.approx(8)


def test_a_combination_that_adds_nothing_to_its_best_part_is_left_out():
    together = fix("combined", 1, Note("part", name="cache"), Note("part", name="prefetch"))
    (answer,) = answers(script_run(4, 1, fix("cache", 1), fix("prefetch", 4), together))
    assert answer["combined"] is None


def test_the_users_script_comes_first_and_its_lines_stay_text(tmp_path):
    gathered = contents.gather(script_run(4, 1, fix("cache", 1)))
    html, markdown = page.render(gathered), summary.markdown(gathered)
    for text in (html, markdown):
        assert text.index("bound by its input") < text.index(FIT) < text.index("training/cnn")
    lines = summary.for_terminal(gathered, tmp_path)  # which is read from its end
    assert lines.index(FIT) < lines.index("training/cnn") < lines.index("bound by its input")
    assert "<script>" not in html and html.count("<svg") == 4
    assert f"\n      +{MARKUP}\n" in markdown


def test_a_fix_whose_run_crashed_is_named():
    crashed = script_row("workers", 1)
    crashed.status, crashed.reason, crashed.replicates = "failed", "its process was killed", []
    (answer,) = answers(script_run(4, 1, crashed))
    assert "Not advised: workers, since its process was killed." in answer["findings"]


@pytest.mark.parametrize("outcome, line", [("no_gain", 9), ("", 2)])
def test_float16_is_no_cause_if_float32_gained_nothing(outcome, line):
    step, script = CostLine("step", "", "/a/my.py", 9), script_row("script", 5)
    whole = Whole(
        ((step, 5),), "Python", causes=((step, Cause(PRECISION, "/a/my.py", 2, 1, "is")),)
    )
    for replicate in script.replicates:
        replicate.notes, replicate.values = [], {}
        Observations(whole=whole).attach_to(replicate)
    tried = script_row("float32", 1)
    tried.status, tried.cause, tried.replicates = "skipped", outcome, []
    (answer,) = answers(script_run(1, 4, script, tried))
    assert answer["costs"][0]["line"] == line
