"""Conclusions from made-up timings, as only a machine with a GPU could measure these."""

import pytest

from tfdyno.analysis import causes
from tfdyno.analysis.results import summarise
from tfdyno.measure.format import Case, Measurement, Replicate, Run
from tfdyno.report import contents, notes, page

DRIFT = (1, 1.01, 0.99)


def row(key, seconds, work=1, values=None, **settings):
    times = seconds if isinstance(seconds, list) else [seconds * drift for drift in DRIFT]
    replicates = [
        Replicate({"steady": [t], "first": [9]}, work, "x/s", "cpu", values or {}) for t in times
    ]
    case = Case(*key.split("/"), settings=settings)
    return Measurement(case, "local", "node", "run", {}, "ok", replicates=replicates)


def run_of(*rows):
    return Run("20260101T000000Z-0000", "machine", {"preset": "quick", "replicates": 3}, list(rows))


def texts(*rows):
    return "\n".join(note.text + note.code for note in notes.write(summarise(run_of(*rows))))


def kernel_rows(side, cpu, host, gpu):
    timings = {"tuned/cpu": cpu, "host/gpu": host, "tuned/gpu": gpu}
    return [
        row(f"kernel/smooth/{name}/{side}x{side}", t, side, dtype="float32")
        for name, t in timings.items()
    ]


@pytest.mark.parametrize(
    "sizes, expected",
    [
        ([(8, 2, 1, 1), (16, 1, 2, 1), (32, 9, 5, 1), (64, 30, 9, 1)], "from 32x32 pixels on"),
        # After 4 passes the GPU has taken 43 and the CPU 40; after 5, 44 and 50.
        ([(8, 2, 1, 1), (64, 10, 40, 1)], "At 64x64 pixels it wins from 5 passes"),
        ([(64, 10, 40, 12)], "never smooths faster"),
    ],
)
def test_when_the_gpu_wins(sizes, expected):
    assert expected in texts(*(r for size in sizes for r in kernel_rows(*size)))


def test_no_verdict_on_the_gpu_rests_on_noise():
    assert texts(*kernel_rows(64, 10, 40, [5, 20, 9])) == ""


def test_the_ladder_credits_each_step_with_its_own_gain():
    timings = {
        "baseline": 80,
        "resident": 8,
        "coalesced": 2,
        "shared": [1, 4, 2],
        "tuned": 1,
    }
    rows = [row(f"kernel/smooth/{name}/gpu/9x9", seconds) for name, seconds in timings.items()]
    text = texts(*rows)
    assert "on the GPU, 10.0× (10.0 to 10.0); coalescing, 4.00×" in text
    assert "tiles, no clear change" in text
    assert "each step" not in texts(*rows[1:])
    assert page.render(contents.gather(run_of(*rows))).count("resident, GPU") > 1


def test_the_gap_of_map_is_split_by_cause():
    rows = [
        row("pipeline/spectrum/baseline/cpu/1000", 30, 1000, {"retraces": [0]}, code="slow"),
        row("pipeline/spectrum/tuned/cpu/1000", 6, 1000, code="<fast>"),
        row("pipeline/spectrum/tuned/cpu/100", 1, 100, code="small"),
        row("pipeline/spectrum/batched/cpu/1000", 5, 1000),
        row("pipeline/spectrum/batched/gpu/1000", 1, 1000),
    ]
    gap = causes.map_gap(summarise(run_of(*rows)), "spectrum")
    assert (gap.total.value, gap.per_element, gap.placement) == pytest.approx((30, 25, 4), rel=1e-3)
    assert "placement, none, as no GPU was measured" in texts(*rows[:-1])
    assert "<pre>&lt;fast&gt;</pre>" in page.render(contents.gather(run_of(*rows)))


@pytest.mark.parametrize(
    "gpu_step, expected",
    [
        (0.5, "Compute, not input, limits training"),
        (0.05, "Input limits"),
        ([0.05, 0.2, 0.1], "too close"),
    ],
)
def test_the_fastest_step_decides_what_limits_training(gpu_step, expected):
    text = texts(
        row("pipeline/records/training/cpu/1280", 1, 1280, {"disk_share": [0.9]}),
        row("pipeline/step/cnn/cpu/128", 5, 128),
        row("pipeline/step/mlp/gpu/128", gpu_step, 128),
    )
    assert expected in text and "MLP's step on the GPU" in text
    assert "page cache was not warm" in text
