"""Run files of format 1 with round timings, to reach the findings that need a GPU or a cluster."""

import json

from runs_support import FINGERPRINT

# For each size of a workload, the seconds of each variant. A variant's params follow a slash.
SECONDS = {
    "kernel/smooth/cpu/256x256": {"baseline": 0.1, "tuned": 0.02, "copy": 0.01},
    "kernel/smooth/cpu/4096x4096": {
        **{"stencil": 0.7, "opencv": 0.5, "baseline": 1, "tuned": 0.2, "copy": 0.15},
        **{"tuned/threads=1": 0.6, "tuned/threads=2": 0.3},
    },
    "kernel/smooth/gpu/256x256": {"baseline": 0.2, "host": 0.1, "tuned": 0.04, "copy": 0.02},
    "kernel/smooth/gpu/4096x4096": {
        **{"baseline": 0.2, "resident": 0.06, "coalesced": 0.04, "shared": 0.03, "cupy": None},
        **{"host": 0.1, "tuned": 0.02, "copy": 0.015},
    },
    "kernel/transfer/gpu/4096x4096": {
        **{"upload": 0.08, "upload/memory=pinned": 0.04},
        **{"download": 0.08, "download/memory=pinned": 0.05},
    },
    "training/cnn/cpu/all": {"eager": 1, "graph": 0.4, "graph/batch=512": 0.32, "xla": 0.3},
    "training/cnn/gpu/all": {
        **{"eager": 0.1, "graph": 0.05, "xla": 0.03},
        **{"graph/steps_per_execution=16": 0.04, "graph/precision=mixed_float16": 0.025},
    },
    "training/mlp/cpu/all": {"eager": 0.8, "graph": 0.2},
    "training/mlp/gpu/all": {"eager": 0.1, "graph": 0.04},
    "training/classic/cpu/all": {"eager": 1.1, "graph": 0.4},
    "training/classic/gpu/all": {"eager": 0.12, "graph": 0.05},
    "pipeline/spectrum/cpu/1000": {
        **{"baseline": 1, "parallel": 0.6, "parallel/ordered=no": 0.5},
        **{"direct": 0.8, "batched": 0.25, "tuned": 0.2},
    },
    "pipeline/spectrum/gpu/1000": {"pinned": 0.08, "direct": 0.07, "batched": 0.025},
    "pipeline/function/cpu/1000": {"baseline": 1, "batched": 0.4, "tuned": 0.25},
    "pipeline/records/cpu/120000": {
        **{"baseline": 1, "batched": 0.25, "interleaved": 0.2, "tuned": 0.16, "training": 0.025},
        **{"interleaved/shards=1": 0.24, "interleaved/compression=gzip": 0.3},
    },
    "pipeline/files/cpu/120000": {"baseline": 1, "tuned": 0.125},
    "pipeline/step/cpu/128": {"cnn": 0.7},
    "pipeline/step/gpu/128": {"cnn": 0.07},
    "records/split/cpu/2GB": {"baseline": 1, "tuned": 0.16, "command": 0.7, "copy": 0.125},
    "records/gzip/cpu/2GB": {"baseline": 1, "tuned": 0.2},
    "records/examples/cpu/60000": {"baseline": 1, "tuned": 0.1},
}
# On a faulty machine, the times of these studies, workloads and variants change by a factor.
_FAULTS = {"training": 1.3, "host": 5, "gzip": 0.5}
_ROUNDS = (1, 1.01, 0.99)  # each replicate's share of those seconds
_UNITS = {"kernel": "GB/s", "records": "MB/s"}
_SETTINGS = {
    "kernel": {"dtype": "float32"},
    "training": {"batch_size": 128, "steps_per_execution": 1, "precision": "float32"},
    "pipeline": {"code": "dataset = dataset.map(function)"},
    "function": {"function": "/lab/own.py:f", "function_digest": "f1"},
    "files": {"files": "/lab/*.tfrecord", "files_stamp": "s1"},
}
_VALUES = {
    "training": {"steps": [100], "loss": [0.9, 0.2], "accuracy": [0.8, 0.95], "peak_memory": [2e9]},
    "pipeline": {"traces": [1], "retraces": [0], "disk_share": [0]},
    "records": {"output_share": [0.25]},
}
_GPU_READINGS = {
    "peak_gpu_memory": [2e8],
    "gpu_utilisation": [0.7],
    "gpu_joules": [41.5],
    "gpu_throttled": [0.2],
}
_DATA = {
    "name": "digits",
    "source": "sample",
    "shape": [28, 28, 1],
    "classes": 10,
    "examples": {"train": 4000, "test": 1000},
    "digest": "d1",
    "notes": ["A fifth of each class was held out."],
    "filter": "smooth",
}


def rows(target="local", *, is_faulty=False):
    """A faulty machine is also shared and has a new driver. One kernel fails, and one is gone."""
    for place, variants in SECONDS.items():
        study, workload, device, size = place.split("/")
        for name, seconds in variants.items():
            if is_faulty and name == "opencv":
                continue
            variant, _, params = name.partition("/")
            has_ceiling = "copy" in variants and variant != "copy"
            case = {"study": study, "workload": workload, "variant": variant, "device": device}
            case |= {
                "size": size,
                "params": params,
                "settings": _settings(study, workload, params),
                "ceiling": f"{study}/{workload}/copy/{device}/{size}" if has_ceiling else "",
            }
            row = {"case": case, "target": target, "node": f"{target}-node", "shared": is_faulty}
            row |= {"fingerprint": _fingerprint(study, is_faulty), "sentinel": [0.05, 0.051]}
            if seconds is None:
                yield row | {"status": "skipped", "reason": "no CuPy", "replicates": []}
            elif is_faulty and variant == "stencil":
                yield row | {"status": "failed", "reason": "it was killed", "replicates": []}
            else:
                for part in (study, workload, variant) if is_faulty else ():
                    seconds *= _FAULTS.get(part, 1)
                start = len(name) + is_faulty  # so that the noise of two cases does not cancel
                shares = [_ROUNDS[(start + at) % 3] for at in range(3)]
                replicates = [_replicate(case, seconds * share) for share in shares]
                yield row | {"status": "ok", "reason": "", "replicates": replicates}


def _settings(study, workload, params):
    settings = _SETTINGS.get(study, {}) | _SETTINGS.get(workload, {})
    changes = {
        "steps_per_execution=16": {"steps_per_execution": 16},
        "batch=512": {"batch_size": 512},
        "precision=mixed_float16": {"precision": "mixed_float16"},
    }
    return settings | changes.get(params, {})


def _fingerprint(study, is_faulty):
    fingerprint = json.loads(FINGERPRINT) | {"data": None if study == "kernel" else _DATA}
    fingerprint["hardware"]["gpu"]["driver"] = "580.2" if is_faulty else "570.1"
    fingerprint["libraries"]["numba"] = "0.68.1"
    return fingerprint


def _replicate(case, seconds):
    study, is_on_gpu = case["study"], case["device"] == "gpu"
    timings = {"first": [2.5], "steady": [seconds], "startup": [3]}
    values = _VALUES.get(study, {})
    if study == "training":
        timings |= {"first_epoch": [3], "fit": [3 + 9 * seconds], "tracing": [0.5]}
        timings["first"] = [{"eager": 0.1, "graph": 1, "xla": 2.5}[case["variant"]]]
        values = values | (_GPU_READINGS if is_on_gpu else {})
    return {
        "timings": timings,
        "work": {"256x256": 0.5, "4096x4096": 40}.get(case["size"], 1000),
        "unit": _UNITS.get(study, "examples/s"),
        "ran_on": "gpu:0" if is_on_gpu else "cpu",
        "values": values,
    }


def write(folder, day, rows):
    """The run of that day, which follows that of the day before."""
    name, follows = (f"2026010{number}T000000Z-0000" for number in (day, day - 1))
    measurements = [
        row | {"run": name, "replicates": [r | {"run": name} for r in row["replicates"]]}
        for row in rows
    ]
    run = {
        "format": 1,
        "name": name,
        "machine": "made-up",
        "config": {"preset": "full", "replicates": 3, "training": {"target_accuracy": 0.9}},
        "measurements": measurements,
        "checks": [{"name": "The GPU gives the CPU's bytes", "status": "ok", "reason": ""}],
        "follows": follows,
    }
    (path := folder / f"{name}.json").write_text(json.dumps(run))
    return path
