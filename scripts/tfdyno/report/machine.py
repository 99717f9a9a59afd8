"""The fingerprints of a run, as rows of a label and a text."""

from tfdyno.machine.description import Data, Fingerprint
from tfdyno.machine.gpus import BROKEN
from tfdyno.measure.cases import Case
from tfdyno.results.runs import Run


def describe(run: Run) -> dict[str, dict[str, str]]:
    """Each target's rows, by label. Where its jobs saw different things, a row names them all."""
    targets: dict[str, dict[str, list[str]]] = {}
    # On a cluster, only the jobs that asked for a GPU can speak of it.
    with_gpu = {m.target for m in run.measurements if m.case.device == "gpu" and m.fingerprint}
    # Some studies read the data before its filter, which does not make it another data set.
    read = (m.fingerprint.get("data") for m in run.measurements)
    filters = {data["digest"]: data["filter"] for data in read if data and data["filter"] != "none"}
    for measurement in (m for m in run.measurements if m.fingerprint):
        rows = targets.setdefault(measurement.target, {})
        knows_gpu = measurement.case.device == "gpu" or measurement.target not in with_gpu
        node = measurement.node + ", shared with other jobs" * measurement.shared
        facts = _rows(measurement.case, node, measurement.fingerprint)
        if data := measurement.fingerprint["data"]:
            facts["Data"] = _data(data | {"filter": filters.get(data["digest"], "none")})
        for label, text in facts.items():
            texts = rows.setdefault(label, [])
            if text and text not in texts and (knows_gpu or not label.startswith("GPU")):
                texts.append(text)
    return {
        target: {label: "; ".join(texts) for label, texts in rows.items() if texts}
        for target, rows in targets.items()
    }


def _rows(case: Case, node: str, fingerprint: Fingerprint) -> dict[str, str]:
    hardware, part = fingerprint["hardware"], " on ".join(filter(None, (case.study, case.backend)))
    gpu = hardware["gpu"]
    libraries = ", ".join(f"{name} {version}" for name, version in fingerprint["libraries"].items())
    return {
        "Host": node,
        "Processor": f"{hardware['cpu']}, {hardware['architecture']}",
        "Usable cores": str(hardware["usable_cores"]),
        "Memory": f"{hardware['memory_gib']} GiB",
        "GPU": "; ".join(gpu["devices"]) or f"unusable: {gpu['reason']}" * (gpu["state"] == BROKEN),
        "GPU driver": gpu["driver"],
        "GPU identity": ", ".join(gpu.get("ids", ())),
        "System": hardware["system"],
        **{
            name[:1].upper() + name[1:]: text for name, text in fingerprint.get("setup", {}).items()
        },
        "Variables": " ".join(map("=".join, fingerprint.get("variables", {}).items())),
        f"Software, {part}": f"{libraries}, measuring code {fingerprint['code']}",
        "Data": "",
    }


def _data(data: Data) -> str:
    summary = (
        f"{data['name']} (source: {data['source']}), {data['examples']['train']:,} training and "
        f"{data['examples']['test']:,} test images of {' × '.join(map(str, data['shape']))}, "
        f"{data['classes']} classes, filter: {data['filter']}, digest {data['digest']}."
    )
    return " ".join([summary, *data["notes"]])
