"""The records study: tfdyno's record tools beside the usual tf.data recipes."""

from dataclasses import replace
from typing import Any

from tfdyno.measure.format import Case
from tfdyno.measure.study import Study
from tfdyno.units import format_size


def _cases(settings: dict[str, Any], device: str) -> list[Case]:
    def case(workload: str, size: str, amount: int) -> Case:
        needs = {"amount": amount, "seconds": settings["seconds"]}
        return Case("records", workload, "copy", device, size, settings=needs)

    split_bytes, gzip_bytes = int(settings["size"]), int(settings["gzip_size"])
    copy = case("split", format_size(split_bytes), split_bytes)
    splits = ("baseline", "shard", "writers", "tuned", "command")
    others = (
        case("gzip", format_size(gzip_bytes), gzip_bytes),
        case("examples", str(settings["examples"]), settings["examples"]),
    )
    return [
        *(replace(copy, variant=name, ceiling=copy.key) for name in splits),
        copy,
        *(replace(other, variant=name) for other in others for name in ("baseline", "tuned")),
    ]


STUDY = Study(
    name="records",
    cases=_cases,
    runners={"cpu": f"{__name__}.runner"},
    environments={"cpu": "tensorflow-numba"},
    libraries=("numpy", "numba", "isal", "protobuf", "tensorflow", "tensorflow-cpu"),
    packages=("records",),
    data="data/records",
)
