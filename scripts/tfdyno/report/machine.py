"""The fingerprints of a run, as rows of a label and a text."""

from typing import Any

from tfdyno.measure.format import Run


def describe(run: Run) -> list[tuple[str, str]]:
    rows: dict[str, list[str]] = {}
    for measurement in run.measurements:
        if measurement.fingerprint:
            study = measurement.case.study
            for label, text in _rows(study, measurement.node, measurement.fingerprint).items():
                if text and text not in rows.setdefault(label, []):
                    rows[label].append(text)
    return [(label, "; ".join(texts)) for label, texts in rows.items()]


def _rows(study: str, node: str, fingerprint: dict[str, Any]) -> dict[str, str]:
    hardware, data = fingerprint["hardware"], fingerprint["data"]
    gpu = hardware["gpu"]
    libraries = ", ".join(f"{name} {version}" for name, version in fingerprint["libraries"].items())
    return {
        "Host": node,
        "Processor": f"{hardware['cpu']}, {hardware['architecture']}",
        "Usable cores": str(hardware["usable_cores"]),
        "Memory": f"{hardware['memory_gib']} GiB",
        "GPU": "; ".join(gpu["devices"]) or f"none usable: {gpu['reason']}",
        "GPU driver": gpu["driver"],
        "System": hardware["system"],
        f"Software, {study}": f"{libraries}, measuring code {fingerprint['code']}",
        "Data": _data(data) if data else "",
    }


def _data(data: dict[str, Any]) -> str:
    summary = (
        f"{data['name']} (source: {data['source']}), {data['examples']['train']:,} training and "
        f"{data['examples']['test']:,} test images of {' × '.join(map(str, data['shape']))}, "
        f"{data['classes']} classes, filter: {data['filter']}, digest {data['digest']}."
    )
    return " ".join([summary, *data["notes"]])
