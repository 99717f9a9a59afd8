"""The command line that all study scripts share."""

import argparse
import json
import time
from dataclasses import asdict, replace
from statistics import median

from tfdyno.machine.hardware import usable_cores
from tfdyno.measure.cases import FAILED, OK
from tfdyno.measure.progress import Progress
from tfdyno.measure.tasks import Options
from tfdyno.results.runs import Measurement, gpu_title
from tfdyno.studies import STUDY_PARTS
from tfdyno.studies.study import Context, Study
from tfdyno.util.errors import BadRequest, TfdynoError
from tfdyno.util.files import JsonObject
from tfdyno.workdir import capacity, invocation
from tfdyno.workdir.measuring import Job, run_job
from tfdyno.workdir.plan import StudyJob
from tfdyno.workdir.validity import Conditions
from tfdyno.workflow import node, progress
from tfdyno.workflow.job import say


def main(name: str, replicates: int = 3, **by_hand: object) -> None:
    """For a start without Snakemake, `by_hand` overlays the study's settings in `quick`."""
    study = STUDY_PARTS[name]
    usual = asdict(study.settings()) | by_hand | {"seed": 0, "replicates": replicates}
    parser = argparse.ArgumentParser(description=f"Measure the {name} study on one device.")
    parser.add_argument("--device", choices=("cpu", "gpu"), default="cpu")
    node.add_arguments(parser)
    parser.add_argument(
        "--settings", type=json.loads, default={}, help=f"JSON that overlays {json.dumps(usual)}"
    )
    parser.add_argument("--plan", type=json.loads, help="from the workflow, in place of --settings")
    parser.set_defaults(synthetic=False)
    if study.backend and study.data:
        parser.add_argument("--synthetic", action="store_true", help="in place of the data")
    arguments = parser.parse_args()

    run = invocation.inherited_name() or invocation.new_name()
    if arguments.plan:
        planned = StudyJob.from_json(arguments.plan)
    else:
        planned = _by_hand(study, arguments, usual | arguments.settings, run)
    allocation, device = arguments.allocation, planned.context.device
    allocation.enter()
    with node.alone(allocation) as guard, node.scratch(allocation) as scratch:
        if scratch:  # on a cluster, which the login node could not check
            capacity.require(study.needs(planned.settings, device), scratch)
        job = Job.of(planned, run, Options(locks=[guard]), arguments.synthetic)
        job = replace(job, scratch_parent=scratch, shared=allocation.is_shared())
        job = job if arguments.plan else replace(job, log="")
        job = replace(job, seconds=study.usual_seconds + progress.passed_on(run, planned))
        started = time.monotonic()
        measurements = run_job(job, _progress(run, planned, allocation.on_cluster))
        if study.usual_seconds and planned.conditions.extra_replicates:
            progress.pass_on(run, planned, study.usual_seconds - (time.monotonic() - started))

    for measurement in () if arguments.plan else measurements:
        say(f"{measurement.case.key:<55} {_outcome(measurement)}")
    if failed := sum(measurement.status == FAILED for measurement in measurements):
        raise TfdynoError(f"{name} on {device}: {failed} of {len(measurements)} cases failed")


def _progress(run: str, planned: StudyJob, on_cluster: bool) -> Progress:
    def tell(line: str) -> None:
        say(line)
        if on_cluster:
            progress.post(run, planned, line)

    device = gpu_title(planned.target) if planned.needs_a_free_gpu else planned.context.device
    name = f"{planned.study} on {device}"
    return Progress(name, tell, progress.begin(run, planned, on_cluster))


def _by_hand(study: Study, arguments: argparse.Namespace, given: JsonObject, run: str) -> StudyJob:
    context = Context(arguments.device, given.pop("seed"), given.pop("cores", usable_cores()))
    conditions = Conditions({}, given.pop("replicates"), again=run)
    timeout = given.pop("timeout", None)
    if unknown := given.keys() - asdict(study.settings()).keys():
        raise BadRequest(f"{min(unknown)} is not a setting of this study. See --help.")
    settings = study.settings(**given)
    context = replace(context, digests=study.digests(settings))
    return StudyJob(arguments.target, study.job_name, settings, context, conditions, timeout)


def _outcome(measurement: Measurement) -> str:
    if measurement.status != OK:
        return f"{measurement.status}: {measurement.reason}"
    rates = [r.work / r.seconds for r in measurement.replicates]
    return f"{median(rates):,.1f} {measurement.replicates[0].unit}"
