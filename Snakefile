# From labelled images to a report on this machine's speed. See docs/architecture.md.

import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod
from snakemake.utils import min_version

min_version("9.27")
sys.path.insert(0, str(Path(workflow.current_basedir.get_path_or_uri(secret_free=True), "scripts")))

from tfdyno.errors import BadRequest
from tfdyno.workflow import paths
from tfdyno.workflow.plan import Plan

try:
    plan = Plan(config, DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method)
except BadRequest as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(error.exit_status)

# Every job takes a share of the machine and a timed job takes all, so it runs alone. Unlike
# threads or a limit in a profile, this survives --max-threads and --resources.
WHOLE_MACHINE = 1000
workflow.register_resource("machine", WHOLE_MACHINE)


wildcard_constraints:
    target=r"[\w.-]+",
    device="cpu|gpu",


include: "rules/data.smk"
include: "rules/preprocess.smk"
include: "rules/studies.smk"
include: "rules/results.smk"


rule all:
    default_target: True
    input:
        plan.probes,
        plan.data_to_prepare,
        paths.RESULTS,
        paths.SAMPLES,
        paths.REPORT,


onstart:
    plan.claim_directory()


onerror:
    plan.report_after_failure(workflow.deployment_settings.conda_prefix)
