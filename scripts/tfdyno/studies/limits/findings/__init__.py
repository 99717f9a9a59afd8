"""What the report says of the limits study."""

from collections.abc import Iterator, Mapping

from tfdyno.measure.cases import Case
from tfdyno.results import formatting
from tfdyno.results.selection import clear_lead, counterpart, select
from tfdyno.results.summaries import Result
from tfdyno.studies import limits
from tfdyno.studies.limits.findings import ceilings, health
from tfdyno.studies.presentation import Finding, Results, Section, Table, as_fast

_TITLES = {
    limits.MATMUL: "Matrix products",
    limits.MEMORY: "Copying {}",
    limits.TRANSFER: "Transferring {}",
    limits.OPERATION: "One tiny operation",
    limits.SUSTAINED: "Products for {}",
}
_DEVICES = ("gpu", "cpu")


def _rates(results: Results) -> dict[str, Result]:
    rates = {}
    for device in _DEVICES:
        for precision, result in ceilings.products(results, device).items():
            name = ceilings.PRECISION_NAMES.get(precision, precision)
            rates[f"{device.upper()}, {name} products"] = result
        if copy := ceilings.memory(results, device):
            rates[f"{device.upper()} memory"] = copy
        if copy := ceilings.cache(results, device):
            rates[f"{device.upper()} cache, on small data"] = copy
    return rates


def _headlines(results: Results) -> list[Result]:
    """The main products and copies: the same cases in every run, whichever library was faster."""
    products = select(results, workload=limits.MATMUL, params="")
    copies = select(results, workload=limits.MEMORY)
    return [r for r in products + copies if r.case.variant not in (limits.BLAS, limits.ONE_CORE)]


def _findings(results: Results) -> Iterator[Finding]:
    for device in _DEVICES:
        yield from _half_precision(results, device)
    for many in select(results, variant=limits.ALL_CORES):
        if (ratio := many.speedup) and ratio.differs_from_one:
            yield Finding(f"All cores together copy {formatting.gain(ratio)} as fast as one.")
    for eager in select(results, workload=limits.OPERATION, variant="eager"):
        if graph := counterpart(results, eager, variant="graph"):
            yield Finding(
                f"On the {eager.case.device.upper()}, an operation costs at least "
                f"{formatting.duration(eager.time)} in eager mode, and "
                f"{formatting.duration(graph.time)} in a graph."
            )
    yield from _transfers(select(results, workload=limits.TRANSFER))


def _half_precision(results: Results, device: str) -> Iterator[Finding]:
    best = ceilings.products(results, device)
    name, usual = "bfloat16" if "bfloat16" in best else "float16", best.get("tf32")
    if name not in best:
        return
    usual = usual or counterpart(results, best[name], params="")
    lead = clear_lead(best[name], usual)
    if lead and lead.faster is best[name]:
        yield Finding(f"The {device.upper()} multiplies {name} {as_fast(lead, ' as float32')}.")


def _transfers(transfers: Results) -> Iterator[Finding]:
    if not transfers:
        return
    rates = (f"{r.case.variant}s at {formatting.figure(ceilings.rate_of(r))}" for r in transfers)
    text, first = f"The GPU {' and '.join(rates)} GB/s.", transfers[0]
    if link := ceilings.link_rate(first):
        now, best = (
            f"PCIe {first.typical(f'{n}generation'):.0f} ×{first.typical(f'{n}width'):.0f}"
            for n in ("pcie_", "pcie_most_")
        )
        text += (
            f" Its link ran as {now}, and as {best} could do {formatting.figure(link)} GB/s. "
            "Uploads come from ordinary memory, as a batch does, so they stay below that."
        )
        if (first.typical("pcie_width", "max") or 0) < (first.typical("pcie_most_width") or 0):
            text += " Many machines give a card fewer lanes than it could take."
    yield Finding(text)


def _tables(by_machine: Mapping[str, Results]) -> Iterator[Table]:
    """A table against the data sheet for each model of GPU, from the first machine that has it."""
    shown = set()
    for machine, results in by_machine.items():
        sheet, rates = health.on_the_sheet(results)
        if not sheet or sheet.name in shown:
            continue
        shown.add(sheet.name)
        rows = [
            [
                name,
                result.unit,
                *map(formatting.figure, (ceilings.rate_of(result), figure.on_paper)),
                formatting.percent(ceilings.rate_of(result) / figure.on_paper),
                health.normal_range(figure),
            ]
            for name, (result, figure) in rates.items()
        ]
        measured = f" The normal range is around what others measured: {'; '.join(sheet.measured)}."
        yield Table(
            f"The GPU of {machine} against its data sheet",
            f"The maker's figures, as listed by {'; '.join(sheet.paper)}."
            + measured * bool(sheet.measured),
            ("Rate", "Unit", "Measured", "Data sheet", "Share", "Normal"),
            rows,
        )


def _chart_title(case: Case) -> str:
    return _TITLES.get(case.workload, "Size {}").format(case.size)


SECTION = Section(
    title="The machine's limits",
    introduction=lambda results: (
        "The most that this machine multiplies and moves. Each product is checked, and is of "
        "random matrices that are large enough for the rate to level out. The variant numpy uses "
        "NumPy's BLAS. A copy counts the bytes read and those written."
    ),
    chart_title=_chart_title,
    highlighted=("tensorflow", "torch", limits.ALL_CORES, "graph"),
    time_heading="A TFLOP, or a call",
    columns={
        "Of the best": ("of_limit", formatting.percent),
        "Matrix side": ("matrix_side", formatting.count),
    },
    headlines=_headlines,
    findings=_findings,
    tables=_tables,
    share_of_limit=ceilings.share_of_limit,
    rates=_rates,
    evidence=health.evidence,
    measures_the_hardware=True,
    weight=3,
)
