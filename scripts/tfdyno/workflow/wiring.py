"""Gives the rules the values that follow from the config.

A method that takes `wildcards` is a value in a rule. Text goes through such a function too, as
Snakemake would expand any braces in it.
"""

import json
import logging
import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import IO

from snakemake.checkpoints import Checkpoint
from snakemake.iocontainers import Wildcards
from snakemake.settings.types import DeploymentMethod
from snakemake.workflow import Workflow

from tfdyno import environments
from tfdyno.config import resolution
from tfdyno.config.combinations import require_files_to_reshard, source_of
from tfdyno.config.reading import Layer, read_file
from tfdyno.config.validation import validate
from tfdyno.environments import conda
from tfdyno.machine.gpu_setup import LOCKED_VARIABLE
from tfdyno.ownership import WorkDirectory
from tfdyno.util import staging
from tfdyno.util.files import JsonObject, digest, matching_files, stamp_files, write_json
from tfdyno.util.installation import ROOT
from tfdyno.workdir import capacity, invocation, outputs, paths, software
from tfdyno.workdir.target import LOCAL
from tfdyno.workflow import slurm_hooks
from tfdyno.workflow.failures import FailedJobs, refusing
from tfdyno.workflow.launch import snakemake_command
from tfdyno.workflow.places import Places, runs_jobs
from tfdyno.workflow.resources import WHOLE_MACHINE, Resources
from tfdyno.workflow.study_jobs import StudyJobs

_WITH_LOG = Path(__file__).with_name("with_log.sh")
_AFTER_FAILURE = "TFDYNO_AFTER_FAILURE"
Parameter = Callable[[Wildcards], str]


class Wiring:
    @refusing()
    def __init__(self, workflow: Workflow, overrides: JsonObject) -> None:
        environments.require_supported_platform()
        self._workflow = workflow
        self._is_outermost = invocation.inherited_name() is None
        if self._is_outermost and workflow.modifier.is_main_snakefile():
            for path in workflow.overwrite_configfiles:
                validate(read_file(Path(path)))  # as typed: Snakemake has already read 024 as 20
        given = Layer(overrides, "--config or --configfile", Path.cwd())
        self.config = resolution.resolve(ROOT / "config.yaml", Path.cwd(), [given])
        self.settings = resolution.as_json(self.config)
        self._use_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
        self._guard: IO[str] | None = None
        self._checked: set[str | None] = set()
        self._is_measuring = False
        self._is_first_call = workflow.is_main_process and _AFTER_FAILURE not in os.environ

        self._run = os.environ.setdefault(invocation.RUN_VARIABLE, invocation.new_name())
        # A path of its own for each run makes a job run every time.
        self.run_folder = f"{paths.RUNS}/{self._run}"
        self.rows = f"{self.run_folder}/{{target}}.rows.json"
        self.ready = f"{self.run_folder}/{{name}}.ready"
        self.data_markers = list(map(paths.marker, outputs.data_stages(self.config)))
        self.places = Places(self.config, self.run_folder, workflow)
        self.resources = Resources(self.config.cluster, self.places)
        self.studies = StudyJobs(self.config, self._run, self.places, self._use_conda)

        if self._is_first_call:  # here, since any rule can be asked for by its name
            outputs.mend(Path(), self.config)
        workflow.register_resource("machine", WHOLE_MACHINE)
        slurm_hooks.install(self.config.cluster.patience * 60)
        if workflow.is_main_process and not self._is_outermost:
            logging.getLogger("snakemake.logging").addHandler(FailedJobs())
        if self._use_conda:
            # Snakemake keeps all that `conda env export` prints, and `--report` reads it as YAML.
            os.environ["CONDA_QUIET"] = "1"

    # What every rule has

    def script(self, name: str, folder: Path = ROOT / "scripts") -> Parameter:
        """The start of a shell command that runs NAME.py."""
        python = shlex.quote(sys.executable)
        if self._use_conda:
            library = shlex.quote(str(ROOT / "scripts"))
            alone = f"env -u PYTHONHOME PYTHONPATH={library} PYTHONNOUSERSITE=1"
            # By its full path, since an active virtual environment can come first on the PATH.
            python = f'{alone} {LOCKED_VARIABLE}="$CONDA_PREFIX" "$CONDA_PREFIX/bin/python"'
        with_log, script = shlex.quote(str(_WITH_LOG)), shlex.quote(f"{folder / name}.py")
        return lambda wildcards: f"sh {with_log} {python} {script}"

    def environment(self, name: str | Parameter) -> Callable[[Wildcards], str | None]:
        """The folder of envs/NAME.yaml, built from its locks.

        Given the file itself, Snakemake would fall back to unlocked packages where a lock fails.
        """

        @refusing()
        def folder(wildcards: Wildcards) -> str | None:
            if not self._use_conda:
                return None
            chosen = name if isinstance(name, str) else name(wildcards)
            builds = self._workflow.is_main_process and runs_jobs(self._workflow)
            return str(_environment_folder(chosen, self.config.cluster.environments, builds))

        return folder

    def study_environment(self, study: str) -> Callable[[Wildcards], str | None]:
        """Which one depends on the job's device, and on the GPU that its target has."""
        return self.environment(lambda wildcards: self.studies.find(study, wildcards).environment)

    def all_cores(self, wildcards: Wildcards) -> int:
        """Snakemake counts the login node's cores, so on a cluster `cpus_per_task` decides."""
        return 1 if self.places.on_cluster else self._workflow.cores

    def as_json(self, value: object) -> Parameter:
        return lambda wildcards: json.dumps(value)

    # The goals. Snakemake calls these before it starts any job, so each makes its check first.

    @refusing()
    def _check(self, goal: str | None) -> None:
        """Refuses a goal that cannot work, as `outputs.written_by` names them."""
        if goal in self._checked or not self._is_first_call:
            return
        self._checked.add(goal)
        if goal == "reshard":
            require_files_to_reshard(self.config.reshard, Path(paths.RESHARDED))
        WorkDirectory().require_own(outputs.written_by(goal, self.config, self.places.targets))
        if goal is None and runs_jobs(self._workflow) and not self.places.on_cluster:
            capacity.require(capacity.needs(self.config), Path(paths.DATA))
        if goal == "reshard":
            staging.recover(Path(paths.RESHARDED))

    def fingerprints(self, wildcards: Wildcards) -> list[str]:
        self._check(None)
        self._is_measuring = True  # only the rule `all` calls this
        return [self.places.fingerprint.format(target=target) for target in self.places.targets]

    def rows_of_targets(self, wildcards: Wildcards) -> list[str]:
        self._check(None)
        return [self.rows.format(target=target) for target in self.places.targets]

    def marker_of(self, stage: str) -> str:
        self._check(stage)
        return paths.marker(stage)

    def prepared(self, wildcards: Wildcards) -> list[str]:
        self._check("prepare")
        names = software.all_for(self.config) if self._use_conda else []
        return [*(self.ready.format(name=name) for name in names), *self.data_markers[:1]]

    def prepared_for_versus(self, wildcards: Wildcards) -> list[str]:
        self._check(outputs.VERSUS)
        names = software.of_jobs_here(self.config).values() if self._use_conda else []
        return [*(self.ready.format(name=name) for name in set(names)), *self.data_markers]

    def resharded(self, wildcards: Wildcards) -> str:
        self._check("reshard")
        return paths.RESHARD_DONE.format(name=self.config.reshard.name)

    # Data

    def source_settings(self, wildcards: Wildcards) -> str:
        return json.dumps(asdict(self.config.data) | {"seed": self.config.seed})

    @refusing()
    def source_stamp(self, wildcards: Wildcards) -> str:
        found = source_of(self.config)
        return found.stamp or digest([stamp_files(found.files), [p.name for p in found.unused]])

    def reshard_stamp(self, wildcards: Wildcards) -> str:
        return stamp_files(matching_files(self.config.reshard.files or ""))

    def groups(self, pattern: str) -> Callable[[Wildcards], list[str]]:
        """The pattern's path for each group of the files to reshard."""
        return lambda wildcards: [
            pattern.format(group=group) for group in outputs.reshard_groups(self.config)
        ]

    # The course of a run

    def awaited(self, take_fingerprint: Checkpoint, target: str) -> list[str]:
        """The outputs that a target's rows wait for, which its fingerprint decides."""
        if _AFTER_FAILURE in os.environ:
            return []
        take_fingerprint.get(target=target)
        return self.studies.markers(target)

    @refusing()
    def claim_directory(self) -> None:
        if self._is_outermost:
            self._guard = invocation.claim(Path.cwd(), self._run)
        if self._is_measuring:
            invocation.note_start(Path(), self._run)

    def report_after_failure(self) -> None:
        """A second Snakemake call, in which the results do not wait for the failed jobs."""
        was_interrupted = invocation.INTERRUPTED in invocation.noted_exits(Path(), self._run)
        # On a cluster any job can be lost. Only the source is loaded on the login node.
        needed = self.data_markers[:1]
        if not self.places.on_cluster:
            needed = [*self.data_markers, self.places.fingerprint.format(target=LOCAL.name)]
        got_to_measure = self._is_measuring and all(Path(path).exists() for path in needed)
        if was_interrupted or not got_to_measure:
            return
        settings = Path(self.run_folder, "config.json")
        write_json(settings, self.settings)
        command = snakemake_command(settings, self._use_conda, paths.REPORT)
        environment = os.environ | {_AFTER_FAILURE: "1"}
        environment.pop("SNAKEMAKE_PROFILE", None)
        subprocess.run([*command, "--quiet", "rules"], env=environment)


@cache
def _environment_folder(name: str, configured_cache: str | None, builds: bool) -> Path:
    find = environments.provide if builds else environments.prefix_of
    return find(name, conda.cache_folder(configured_cache))
