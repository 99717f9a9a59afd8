"""What the report says of the disk study."""

import shlex
from collections.abc import Iterator

from tfdyno.measure.cases import SKIPPED
from tfdyno.results import formatting
from tfdyno.results.selection import clear_lead, counterpart, select
from tfdyno.results.summaries import Result
from tfdyno.studies.disk import OWN_FILES, SHARDS, SMALL_FILES
from tfdyno.studies.limits.findings.ceilings import rate_of
from tfdyno.studies.presentation import Finding, Results, Section, as_fast
from tfdyno.studies.training.findings.names import with_backend
from tfdyno.util.files import JsonObject

_WORTH_PACKING = 1.3
_NEEDS_LABELS = (
    "To make shards, give `tfdyno pack` a table of your files and their labels, with --image, "
    "or put the images of each class in a folder of its name."
)


def _examples(result: Result) -> float | None:
    size = result.typical("example_bytes")
    return rate_of(result) * 1e6 / size if size else None


def _fastest(results: Results, variant: str) -> Result | None:
    return max(select(results, study="disk", variant=variant), key=rate_of, default=None)


def _rates(everything: Results) -> dict[str, Result]:
    titles = {SHARDS: "Disk, shards read cold", OWN_FILES: "Disk, your files read cold"}
    return {title: best for name, title in titles.items() if (best := _fastest(everything, name))}


def _findings(everything: Results) -> Iterator[Finding]:
    rows = [result for result in everything if result.case.study == "disk"]
    if own := _fastest(rows, OWN_FILES):
        yield Finding(f"Your files are read cold at {_feeds(own)}.{_beside(own, everything)}")
        yield from _worth_packing(own, _fastest(rows, SHARDS))
    if shards := _fastest(rows, SHARDS):
        yield Finding(f"Shards are read cold at {_feeds(shards)}.{_beside(shards, everything)}")
    yield from _against_small_files(rows)
    if any(row.typical("is_remote") for row in rows):
        yield Finding(
            "Linux does not count what this file system fetches, so a cache of its own may have "
            "served the reads. A disk.size above the memory rules that out."
        )
    skipped = (row.measurement for row in rows if row.measurement.status == SKIPPED)
    yield from (Finding(f"Left out: {why}.") for why in dict.fromkeys(m.reason for m in skipped))


def _feeds(result: Result) -> str:
    text = f"{formatting.figure(rate_of(result))} MB/s, by {_readers(result)}"
    if examples := _examples(result):
        size = formatting.size(result.typical("example_bytes"))
        text += f". That feeds {formatting.figure(examples)} examples/s of {size} each"
    return text


def _readers(result: Result) -> str:
    count = result.case.settings["readers"]
    return "one reader" if count == 1 else f"{count} readers"


def _beside(supply: Result, everything: Results) -> str:
    """What the fastest training takes. A user's own files have no training here to feed."""
    trainings = select(everything, study="training")
    if not (trainings and (examples := _examples(supply))):
        return ""
    fastest = max(trainings, key=rate_of)
    text = (
        f" The fastest training here, of the {with_backend(fastest.case)} on the "
        f"{fastest.case.device.upper()}{f' with {fastest.case.params}' * fastest.case.tentative}, "
        f"takes {formatting.figure(rate_of(fastest))}"
    )
    if supply.case.variant == OWN_FILES:
        return f"{text} of its own examples. For what your model takes, run `tfdyno explain`."
    if examples > rate_of(fastest):
        return f"{text}, so the disk keeps up."
    return f"{text}, so the disk would hold it back wherever the data is not cached."


def _against_small_files(rows: Results) -> Iterator[Finding]:
    clauses = []
    for small in select(rows, variant=SMALL_FILES):
        if shards := counterpart(rows, small, variant=SHARDS):
            ratio = shards.speed_against(small)
            against = f"shards are {formatting.gain(ratio)} as fast"
            if ratio.low and not ratio.differs_from_one:
                against = "shards are not clearly faster or slower"
            files = formatting.figure(_examples(small))
            clauses.append(f"With {_readers(small)}, {files} come a second, and {against}.")
            size = formatting.size(small.typical("example_bytes"))
    if clauses:
        yield Finding(" ".join([f"The small files have {size} each, as photos might.", *clauses]))


def _worth_packing(own: Result, shards: Result | None) -> Iterator[Finding]:
    has_images = (own.typical("image_share") or 0) > 0.5
    lead = clear_lead(own, shards)
    if has_images and lead and lead.faster is shards and lead.ratio.value > _WORTH_PACKING:
        how = "To pack your images into shards:"
        code = shlex.join(["tfdyno", "pack", own.case.settings["folder"], "--output", "shards"])
        if (own.typical("loose_share") or 0) > 0.5:
            how, code = _NEEDS_LABELS, ""
        yield Finding(
            f"This disk reads shards {as_fast(lead, ' as your files')}, when neither is cached. "
            + how,
            may_lead=True,
            code=code,
            gain=lead.ratio.value,
        )


def _derive(result: Result, settings: JsonObject) -> dict[str, float | None]:
    return {"examples_per_second": _examples(result)}


def _introduction(results: Results) -> str:
    named = next((r.case.settings["folder"] for r in results if "folder" in r.case.settings), "")
    folder = named or "the work directory, or on a cluster the node's scratch folder"
    return (
        f"This is the disk under {folder}. "
        "Files are dropped from the page cache and then read, with no decoding: large shards, and "
        "many small files. Direct reads bypass that cache, and are the ceiling unless another way "
        "beats them. A drive's own cache, a server's and a virtual machine's host's may still help."
    )


SECTION = Section(
    title="Disk",
    introduction=_introduction,
    chart_title=lambda case: "Reading cold",
    highlighted=(SHARDS,),
    columns={
        "Of ceiling": ("of_limit", formatting.percent),
        "An example": ("example_bytes", formatting.size),
        "Examples/s": ("examples_per_second", formatting.figure),
    },
    headlines=lambda results: [],
    findings=lambda results: (),
    wider_findings=_findings,
    derive=_derive,
    rates=_rates,
    weight=2,
)
