"""The top of the report, from made-up rates."""

import json
import re
from dataclasses import replace

import pytest

from runs_support import row, run_of, store
from tfdyno.measure.cases import Note
from tfdyno.report import contents, page, summary
from tfdyno.results.archive import Archive
from tfdyno.studies.limits.findings import sheets

H100 = "NVIDIA H100 80GB HBM3, 81559 MiB"


def limit(key, rate, gpu=H100, **values):
    workload, _, _, _, *params = key.split("/")
    precision = params[0].removeprefix("precision=") if params else "float32"
    measurement = row(
        f"limits/{key}", [1 / r for r in rate] if isinstance(rate, list) else 1 / rate
    )
    measurement.case.settings.update({"precision": precision} if workload == "matmul" else {})
    measurement.fingerprint["hardware"]["gpu"] |= {
        "devices": [gpu] if gpu else [],
        "reason": "none",
    }
    for replicate in measurement.replicates:
        replicate.values = {name: [value] for name, value in values.items()}
    return measurement


def cpu(tensorflow=1.0, blas=1.0, gpu=""):
    return [
        limit("matmul/tensorflow/cpu/plateau", tensorflow, gpu),
        limit("matmul/numpy/cpu/plateau", blas, gpu),
        limit("memory/all_cores/cpu/1GB", 50, gpu),
    ]


def h100(half=798, name=H100):
    rates = {"": 51, "/precision=tf32": 400, "/precision=bfloat16": half}
    products = (limit(f"matmul/tensorflow/gpu/plateau{p}", r, name) for p, r in rates.items())
    return [*products, limit("memory/tensorflow/gpu/1GB", 3000, name)]


def trained(key, teraflops, precision="float32", input_share=0.01, **values):
    measurement = row(f"training/{key}", 1)
    values |= {"steps": 10, "step_flops": teraflops * 1e11, "step_bytes": 1e9}
    for replicate in measurement.replicates:
        replicate.values = {name: [value] for name, value in values.items()}
        replicate.timings["input"] = [input_share / 10]
        replicate.notes = [Note("arithmetic", name=precision)]
    return measurement


def run_with(*rows, **options):
    run = run_of(*rows, **options)
    for measurement in run.measurements:
        if measurement.case.key == "limits/matmul/tensorflow/cpu/plateau":
            object.__setattr__(measurement.case, "reference", "limits/matmul/numpy/cpu/plateau")
    return run


def top(*rows, archive=None, **options):
    gathered = contents.gather(run_with(*rows, **options), archive)
    return summary.markdown(gathered).partition("### Figures")[0].replace("\\", "")


def test_without_outside_evidence_there_is_no_reference():
    text = top(limit("matmul/tensorflow/cpu/plateau", 1, ""))
    assert "Toy 9000, 4 usable cores, 16 GiB. No GPU: none. TensorFlow 2.22.0." in text
    assert "The CPU has no reference." in text and "healthy" not in text


def test_blas_vouches_for_the_build_and_not_for_the_hardware():
    assert re.search("software is healthy.* no reference for the hardware", top(*cpu()))
    slow = top(*cpu(tensorflow=0.25))
    assert "The CPU has slow software" in slow and "What to do\n\n- CPU: TensorFlow multi" in slow
    assert "CPU, float32 products: 1.00" in slow  # the ceiling is the faster


@pytest.mark.parametrize("rate, is_green", [(0.95, True), (0.73, False), (0.25, False)])
def test_products_that_lag_are_never_green_and_get_no_untried_advice(rate, is_green, tmp_path):
    def rows():
        return limit("matmul/tensorflow/cpu/plateau", rate, "", onednn=0), *cpu()[1:]

    earlier = Archive([store(tmp_path, run_with(*rows(), day=1))])
    for archive in (None, earlier):
        html = page.render(contents.gather(run_with(*rows(), day=2), archive))
        assert ('class="health good"' in html) == is_green
        assert "ONEDNN_OPTS" not in html and "`" not in html.partition('class="paste"')[0]


def test_the_memory_limit_is_the_best_of_all_cases_beyond_the_cache():
    def moving(key, gigabytes, rate, **values):
        measurement = row(key, gigabytes / rate)
        for replicate in measurement.replicates:
            replicate.work, replicate.unit, replicate.values = gigabytes, "GB/s", values
        return measurement

    rows = [
        moving("limits/memory/all_cores/cpu/256MB", 0.5, 24, cache=[32e6]),
        moving("kernel/smooth/copy/cpu/10000x10000", 0.8, 34),
        moving("kernel/smooth/tuned/cpu/10000x10000", 0.8, 36),
        moving("kernel/smooth/copy/cpu/256x256", 0.0005, 80),
        moving("kernel/smooth/copy/cpu/4096x4096", 0.134, 55),
    ]
    object.__setattr__(rows[2].case, "ceiling", rows[1].case.key)
    assert "CPU memory: 36.0 GB/s" in top(*rows) and "cache, on small data: 80.0" in top(*rows)
    shares = [result.of_limit for result in contents.gather(run_with(*rows)).results]
    assert shares == [pytest.approx(24 / 36), None, 1, None, None]


@pytest.mark.parametrize(
    "half, verdict",
    [(798, "looks healthy"), (400, "is not healthy"), ([500, 700, 600], "may be slow")],
)
def test_a_gpu_against_its_data_sheet(half, verdict):
    text = top(*h100(half))
    assert f"The GPU {verdict}." in text and "(normal: 63 to 88%)" in text
    assert ("nvidia-smi -q" in text) == (half == 400)
    assert "stas00/ml-engineering" in page.render(contents.gather(run_with(*h100(half))))


@pytest.mark.parametrize(
    "name",
    [
        "NVIDIA A10G, 1 MiB",
        "NVIDIA GeForce RTX 4090 Laptop GPU, 1 MiB",
        f"{H100[:21]}, MIG 1g.10gb",
    ],
)
def test_an_unknown_device_gets_its_figures_and_no_guess(name):
    text = top(*h100(name=name))
    assert "bfloat16 products: 798" in text and "The GPU has no reference" in text
    assert "data sheet" not in text


def test_every_sheet_has_a_source_and_plausible_figures():
    for sheet in sheets.sheets():
        ranges = [(figure.normal, figure.on_paper) for figure in sheet.figures.values()]
        assert sheet.paper and bool(sheet.measured) == any(normal for normal, _ in ranges)
        assert all(0.3 * most < n[0] < n[1] < 1.3 * most for n, most in ranges if n), sheet.name


def test_a_fault_that_lasts_still_shows_against_earlier_runs(tmp_path):
    files = [store(tmp_path, run_with(*cpu(r, r), day=d)) for d, r in enumerate((1, 1, 0.5), 1)]
    assert "The CPU is not healthy" in top(*cpu(0.5, 0.5), archive=Archive(files), day=9)
    assert "The CPU looks healthy" in top(*cpu(), archive=Archive(files), day=9)
    other = cpu(0.5, 0.5)
    for measurement in other:
        measurement.fingerprint["hardware"]["cpu"] = "Toy 100"
    assert "no earlier run" in top(*other, archive=Archive(files), day=9)


@pytest.mark.parametrize(
    "last, readings, verdict",
    [
        (690, {"gpu_power_capped": 1}, "looks healthy.* power cap, which is normal"),
        (690, {"gpu_throttled": 0.4}, "is not healthy.* throttled 40%"),
        (400, {"first_clock": 1980, "last_clock": 900}, "is not healthy.* 1,980 to 900 MHz"),
    ],
)
def test_sustained_load(last, readings, verdict):
    load = limit("sustained/tensorflow/gpu/60s", 1, first_tflops=700, last_tflops=last, **readings)
    assert re.search(verdict, top(load))


def upload(lanes, target="local", node="node"):
    link = {"pcie_most_width": 16, "pcie_generation": 4, "pcie_most_generation": 4}
    measurement = limit("transfer/upload/gpu/1GB", 6.3, pcie_width=lanes, **link)
    measurement.target, measurement.node = target, node
    return measurement


def test_a_narrow_link_is_no_fault_by_itself():
    gathered = contents.gather(run_with(*h100(), upload(8)))
    assert "The GPU looks healthy" in summary.markdown(gathered)
    assert "ran as PCIe 4 ×8" in page.render(gathered)
    assert gathered.results[-1].of_limit == pytest.approx(0.2, rel=0.01)


def test_a_link_that_was_wider_before_is_a_fault(tmp_path):
    files = [store(tmp_path, run_with(upload(lanes), day=d)) for d, lanes in ((1, 16), (2, 8))]
    assert "only 8 lanes, where it had 16 before" in top(upload(8), archive=Archive(files), day=9)
    assert "lanes" not in top(upload(8), archive=Archive(files[1:]), day=9)
    assert "lanes" not in top(upload(8, node="another"), archive=Archive(files), day=9)


def test_a_link_against_peers_and_expectations(tfdyno, tmp_path):
    def verdicts(*options, status):
        answer = json.loads(tfdyno("accept", "new", "--json", *options, status=status).out)
        return [target["verdict"] for target in answer]

    store(tmp_path / "new", run_with(upload(16, "a"), upload(8, "b")))
    assert verdicts(status=1) == ["pass", "fail"]
    for lanes, status, verdict in ((16, 1, "fail"), (8, 0, "pass")):
        store(tmp_path / f"good{lanes}", run_with(upload(16, "a"), upload(lanes, "b")))
        tfdyno("accept", f"good{lanes}", "--write-expect", f"{lanes}.yaml")
        assert verdicts("--expect", f"{lanes}.yaml", status=status) == ["pass", verdict]


def eight_gpus(slow=None, in_use=None, model=H100, count=8, **options):
    """`slow` is a GPU's number, and the word in the keys of its cases that take twice the time."""
    rows = [*cpu(gpu=model), trained("cnn/graph/gpu/4", 100, "tf32")]
    for number in range(count):
        for measurement in (*h100(name=model), upload(16)):
            measurement.target = f"gpu{number}" if number else "local"
            measurement.fingerprint["hardware"]["gpu"] |= {
                "ids": [f"GPU-{number}"],
                "devices": [model],
            }
            if slow and number == slow[0] and slow[1] in measurement.case.key:
                for replicate in measurement.replicates:
                    replicate.timings["steady"][0] *= 2
            if number == in_use:
                measurement.status, measurement.replicates, measurement.cause = (
                    "skipped",
                    [],
                    "in_use",
                )
                measurement.reason = f"someone else is using GPU {number} (process 7, python)"
            rows.append(measurement)
    return run_with(*rows, **options)


@pytest.mark.parametrize("slow", [(5, "gpu"), (0, "gpu"), (7, "memory")])
def test_the_gpu_that_lags_and_the_one_in_use_are_named(slow):
    gathered = contents.gather(eight_gpus(slow, in_use=3, model="NVIDIA Unheard Of, 1 MiB"))
    text = summary.markdown(gathered)
    assert re.findall(r"(GPU \d) is not healthy", text) == [f"GPU {slow[0]}"]
    assert re.match(f"GPU {slow[0]}: It lags .* memory 50%", gathered.findings[0].text)
    assert "GPU 3 was not tested. Its limits were not measured: someone else is using" in text
    assert "GPU 1, GPU 2, GPU 4" in text and "local" not in text
    html = page.render(gathered)
    assert len(re.findall(r"<tr><td>GPU \d</td>", html)) == 8 and "<h2>Nodes" not in html


def of_gpu(run, number, word):
    return [m for m in run.measurements if m.target == f"gpu{number}" and word in m.case.key]


def test_one_failed_limit_or_one_very_slow_transfer_is_a_fault():
    run = eight_gpus()
    of_gpu(run, 1, "memory")[0].status = "failed"
    for replicate in of_gpu(run, 2, "upload")[0].replicates:
        replicate.timings["steady"][0] *= 8
    text = summary.markdown(contents.gather(run))
    assert re.findall(r"(GPU \d) is not healthy", text) == ["GPU 1", "GPU 2"]


def test_one_replicate_is_enough_to_suspect_a_gpu():
    run = eight_gpus((2, "gpu"), model="NVIDIA Unheard Of, 1 MiB")
    for measurement in run.measurements:
        del measurement.replicates[1:]
    assert re.findall(r"(GPU \d) may be slow", summary.markdown(contents.gather(run))) == ["GPU 2"]


def test_compare_names_the_card_that_is_gone(tfdyno, tmp_path):
    new = eight_gpus(count=2, day=2)
    for measurement in of_gpu(new, 1, ""):
        measurement.fingerprint["hardware"]["gpu"]["ids"] = ["GPU-2"]
    text = tfdyno(
        "compare", store(tmp_path, eight_gpus(count=3)), store(tmp_path, new), status=1
    ).out
    assert re.findall(r"no longer visible \((.*?)\)", text) == ["GPU-1"]


def test_another_card_is_not_held_to_the_first_ones_link(tmp_path):
    first, second = upload(16), upload(8)
    for measurement, card in ((first, "GPU-a"), (second, "GPU-b")):
        measurement.fingerprint["hardware"]["gpu"]["ids"] = [card]
    assert "lanes" not in top(second, archive=Archive([store(tmp_path, run_with(first))]), day=9)


def test_gpus_that_were_not_measured_are_counted():
    rows = h100()
    for measurement in rows:
        measurement.fingerprint["hardware"]["gpu"]["devices"] *= 8
    assert "Not measured: 7 other GPUs." in top(*rows)


@pytest.mark.parametrize(
    "change, compared, accepted",
    [({}, 0, 0), ({"in_use": 3}, 0, 1), ({"count": 7}, 1, 1), ({"slow": (2, "gpu")}, 1, 1)],
)
def test_compare_and_accept_see_every_gpu(tfdyno, tmp_path, change, compared, accepted):
    store(tmp_path / "good", eight_gpus())
    store(tmp_path / "new", eight_gpus(day=2, **change))
    tfdyno("compare", "good", "new", status=compared)
    tfdyno("accept", "good", "--write-expect", "expect.yaml")
    tfdyno("accept", "new", "--expect", "expect.yaml", status=accepted)


def test_training_is_held_against_the_precision_that_it_used():
    rows = [
        trained("cnn/graph/gpu/4", 100, "tf32"),
        trained("mlp/graph/gpu/4", 100, "float16"),
        trained("cnn/graph/cpu/4", 1),
    ]

    def shares(*limits):
        return [r.of_limit for r in contents.gather(run_with(*rows, *limits)).results[:3]]

    assert shares() == [None] * 3
    assert shares(*h100(), *cpu(1, 2)) == [
        pytest.approx(0.25, 1e-3),
        None,
        pytest.approx(0.5, 1e-3),
    ]
    html = page.render(contents.gather(run_with(*rows, *h100(), *cpu())))
    assert html.count('aria-roledescription="point"') == 2 and "TF32: 400" in html


@pytest.mark.parametrize(
    "facts, cause",
    [
        ({"gpu_utilisation": 0.2}, "the host"),
        ({"gpu_utilisation": 0.2, "input_share": 0.9}, "the input"),
        ({"gpu_utilisation": 0.95}, "too small a model"),
    ],
)
def test_a_low_share_gets_its_cause(facts, cause):
    gathered = contents.gather(run_with(trained("cnn/graph/gpu/4", 4, "tf32", **facts), *h100()))
    texts = [finding.text for _, finding in gathered.other_findings]
    assert any(f"because of {cause}: the CNN (graph 1.0%)" in text for text in texts)


def test_a_share_that_a_setting_lifts_is_not_blamed_on_the_model():
    plain, tuned = trained("cnn/graph/cpu/4", 0.2), trained("cnn/graph/cpu/4/onednn=on", 0.4)
    run = run_with(plain, tuned, *cpu())
    tuned.case = replace(tuned.case, tentative=True, reference=plain.case.key)
    for rows, is_blamed in ((run, False), (run_with(plain, *cpu()), True)):
        texts = (finding.text for _, finding in contents.gather(rows).other_findings)
        assert any("too small a model" in text for text in texts) == is_blamed


@pytest.mark.parametrize("spread, state", [(1.01, "is not"), (2, "may not be")])
def test_a_lag_that_could_be_noise_is_not_stated_as_a_fact(spread, state):
    rows = cpu(tensorflow=0.8)
    for replicate, factor in zip(rows[0].replicates, (spread, 1 / spread), strict=False):
        replicate.timings["steady"] = [factor * time for time in replicate.timings["steady"]]
    assert f"The CPU {state} fully used" in top(*rows)


def test_advice_is_ordered_by_gain_and_tfdynos_own_code_stays_in_its_section(tmp_path):
    times = {"cnn/eager": 2, "cnn/graph": 1, "mlp/eager": 3, "mlp/graph": 1, "mlp/xla": 0.1}
    rows = [row(f"training/{name}/cpu/4", seconds) for name, seconds in times.items()]
    rows += [row(f"kernel/smooth/{v}/cpu/9x9", t) for v, t in (("baseline", 99), ("tuned", 1))]
    gathered = contents.gather(run_with(*rows, *cpu(tensorflow=0.2)))
    assert [re.search(r"[\d.]+×", f.text)[0] for f in gathered.findings] == ["10.0×", "0.200×"]
    lines = summary.for_terminal(gathered, tmp_path)
    parts = ("kernel/smooth", "Toy 9000", "float32 products", "slow software", "What to do")
    assert sorted(parts, key=lines.index) == list(parts)


def test_back_ends_are_separate_jobs_and_so_never_paired():
    slow, fast = [2, 4, 8, 3, 6], [1, 2, 4, 1.5, 3]
    rows = [row("training/mlp/graph/cpu/4", slow)]
    assert "JAX in xla mode trains the MLP" not in top(
        *rows, row("training/mlp/xla/cpu/4/backend=jax", fast, backend="jax")
    )
    assert "export KERAS_BACKEND=jax" in top(
        *rows, row("training/mlp/xla/cpu/4/backend=jax", 0.1, backend="jax")
    )


def test_the_data_set_is_listed_once():
    data = {"name": "digits", "source": "idx", "shape": [2, 2], "classes": 2, "digest": "d"}
    data |= {"examples": {"train": 4, "test": 2}, "notes": []}
    rows = [row("records/split/tuned/cpu/1MB", 1), row("training/cnn/graph/cpu/4", 1)]
    for measurement, name in zip(rows, ("none", "smooth"), strict=True):
        measurement.fingerprint["data"] = data | {"filter": name}
    assert page.render(contents.gather(run_with(*rows))).count("digits (source") == 1
