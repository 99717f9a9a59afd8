"""Answers what the rules ask: which jobs, in which environment, and when to run them again."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import IO, Any

from tfdyno import config
from tfdyno.config.reading import Layer
from tfdyno.datasets.idx_names import find_pairs
from tfdyno.files import digest, digest_files, read_json, stamp_files, write_json
from tfdyno.measure import fingerprint, gpus
from tfdyno.studies import STUDIES
from tfdyno.workflow import gpu_check, invocation, paths

_AFTER_FAILURE = "TFDYNO_AFTER_FAILURE"
_TARGETS = ("local",)
_DATA_STAGES = (paths.SOURCE, paths.RECORDS, paths.SHARDS, paths.PREPROCESSED)


class Plan:
    def __init__(self, overrides: dict[str, Any], use_conda: bool) -> None:
        given = Layer(overrides, "--config or --configfile", Path.cwd())
        self.config = config.resolve(paths.ROOT / "config.yaml", Path.cwd(), [given])
        self.studies = [name for name in STUDIES if name in (self.config["studies"] or STUDIES)]
        self._use_conda = use_conda
        self._is_outermost = invocation.inherited_name() is None
        self._guard: IO[str] | None = None
        self.run = os.environ.setdefault(invocation.RUN_VARIABLE, invocation.new_name())
        # A path of its own for each run makes the fingerprint job run every time.
        self.probe = f"{paths.RUNS}/{self.run}/{{target}}.json"
        self.probes = [self.probe.format(target=target) for target in _TARGETS]

    def claim_directory(self) -> None:
        if self._is_outermost:
            self._guard = invocation.claim(Path.cwd(), self.run)

    def script(self, name: str) -> Any:
        """The start of a shell command that runs scripts/NAME.py, as a params function."""
        if self._use_conda:
            # By its full path, since an active virtual environment can come first on the PATH.
            python = 'env -u PYTHONPATH -u PYTHONHOME PYTHONNOUSERSITE=1 "$CONDA_PREFIX/bin/python"'
        else:
            python = shlex.quote(sys.executable)
        return lambda wildcards: (
            f"{python} {shlex.quote(str(paths.ROOT / 'scripts' / f'{name}.py'))}"
        )

    def as_json(self, value: Any) -> Any:
        """A params function, because Snakemake would read braces in plain text as wildcards."""
        return lambda wildcards: json.dumps(value)

    # Data

    @property
    def data_code(self) -> str:
        return fingerprint.code_digest(("datasets", "records"))

    @property
    def filter_code(self) -> str:
        return fingerprint.code_digest(("kernels",))

    @property
    def source_settings(self) -> dict[str, Any]:
        return {**self.config["data"], "seed": self.config["seed"]}

    @property
    def source_stamp(self) -> str:
        if self.config["data"]["source"] != "idx":
            return ""
        pairs = find_pairs(Path(self.config["data"]["path"])).values()
        return stamp_files(path for pair in pairs for path in pair)

    @property
    def source_environment(self) -> str:
        return _environment_file("tfds" if self.config["data"]["source"] == "tfds" else "source")

    @property
    def data_to_prepare(self) -> list[str]:
        """Every study waits for these, so that a bad source ends the run in seconds."""
        needed = [_DATA_STAGES.index(data) for name in self.studies if (data := STUDIES[name].data)]
        return list(_DATA_STAGES[: max(needed, default=-1) + 1])

    # Jobs behind the fingerprint

    @property
    def probe_settings(self) -> dict[str, Any]:
        return {"studies": list(STUDIES), "again": self.studies if self.config["again"] else []}

    def _probed(self, target: str) -> dict[str, Any]:
        return read_json(Path(self.probe.format(target=target)))

    def _has_gpu(self, target: str) -> bool:
        """Without a usable GPU its jobs only record why, which needs no CUDA download."""
        return self._probed(target)["hardware"]["gpu"]["state"] == gpus.PRESENT

    def _environment_name(self, study: str, target: str, device: str) -> str:
        return STUDIES[study].environments[device if self._has_gpu(target) else "cpu"]

    def environment(self, study: str, target: str, device: str) -> str:
        return _environment_file(self._environment_name(study, target, device))

    def gpu_filter_environment(self, target: str) -> str:
        return _environment_file("numba-cuda" if self._has_gpu(target) else "numba")

    def hardware(self, target: str) -> str:
        return digest(self._probed(target)["hardware"])

    def settings(self, study: str, target: str) -> dict[str, Any]:
        probed, own = self._probed(target), self.config[study]
        shared = {key: self.config[key] for key in ("seed", "replicates")}
        machine = {"cores": probed["hardware"]["usable_cores"], "since": probed["since"][study]}
        return own | STUDIES[study].stamps(own) | shared | machine

    def settings_json(self, study: str, target: str) -> str:
        return json.dumps(self.settings(study, target))

    def trigger(self, study: str, target: str, device: str) -> str:
        """Changes when the job may have something to measure. The job itself decides what."""
        if self._use_conda:
            name = self._environment_name(study, target, device)
            software: Any = digest_files((paths.ROOT / "envs").glob(f"{name}.*"))
        else:
            software = fingerprint.library_versions(STUDIES[study].libraries)
        data = None
        if STUDIES[study].data:
            data = [self.source_settings, self.source_stamp, self.config["preprocess"]]
        code = fingerprint.study_digest(STUDIES[study])
        return digest([self.settings(study, target), software, code, data])

    def _places(self, studies: list[str]) -> list[dict[str, str]]:
        return [
            {"target": target, "study": study, "device": device}
            for target in _TARGETS
            for study in studies
            for device in self.config["devices"]
            if device in STUDIES[study].runners
        ]

    @property
    def _checked_targets(self) -> list[str]:
        filters = (
            paths.PREPROCESSED in self.data_to_prepare
            and self.config["preprocess"]["filter"] != "none"
        )
        return list(_TARGETS) if filters and "gpu" in self.config["devices"] else []

    def awaited(self, fingerprints: Any) -> list[str]:
        """What the results wait for, once the `fingerprints` checkpoint has run."""
        for target in _TARGETS:
            fingerprints.get(target=target)
        if _AFTER_FAILURE in os.environ:
            return []
        checks = [
            {"target": target, "study": gpu_check.NAME, "device": "gpu"}
            for target in self._checked_targets
        ]
        return [paths.DONE.format(**place) for place in (*self._places(self.studies), *checks)]

    def collection(self) -> str:
        if not all(Path(probe).exists() for probe in self.probes):
            return ""  # Snakemake asks again after the checkpoint
        jobs = [
            {
                "place": place,
                "settings": self.settings(place["study"], place["target"]),
                "trigger": self.trigger(**place),
                "selected": place["study"] in self.studies,
            }
            for place in self._places(list(STUDIES))
        ]
        plan = {"jobs": jobs, "checked_targets": self._checked_targets, "config": self.config}
        return json.dumps(plan)

    def report_after_failure(self, conda_prefix: Path | None) -> None:
        """A second Snakemake call, in which the results do not wait for the failed jobs."""
        was_interrupted = invocation.INTERRUPTED in invocation.noted_exits(Path(), self.run)
        got_to_measure = all(Path(path).exists() for path in (*self.probes, *self.data_to_prepare))
        if was_interrupted or not got_to_measure or _AFTER_FAILURE in os.environ:
            return
        settings = Path(paths.RUNS, self.run, "config.json")
        write_json(settings, self.config)
        command = snakemake_command(settings, self._use_conda, conda_prefix)
        subprocess.run([*command, "--quiet", "rules"], env=os.environ | {_AFTER_FAILURE: "1"})


def snakemake_command(settings: Path, use_conda: bool, conda_prefix: Path | None) -> list[str]:
    """For a caller that holds the work directory, so Snakemake's own lock is not needed."""
    command = [sys.executable, "-P", "-m", "snakemake", "--configfile", str(settings)]
    if use_conda:
        command += ["--software-deployment-method", "conda"]
        command += ["--conda-prefix", str(conda_prefix)] if conda_prefix else []
    return [*command, "--snakefile", str(paths.ROOT / "Snakefile"), "--nolock"]


def _environment_file(name: str) -> str:
    return str(paths.ROOT / "envs" / f"{name}.yaml")
