"""The layout's rules: locks match their environments, and studies stay in their folders."""

import ast
import re
import tomllib

import pytest
from packaging.requirements import Requirement
from ruamel.yaml import YAML

from support import ROOT
from tfdyno.studies import STUDIES, STUDY_PARTS
from tfdyno.studies.study import Context
from tfdyno.workdir import paths


@pytest.mark.parametrize(
    "environment", sorted(ROOT.glob("envs/*.yaml")), ids=lambda path: path.stem
)
def test_the_locks_satisfy_their_environment_and_name_no_address(environment):
    locks = "".join(
        path.read_text() for path in ROOT.glob(f"envs/{environment.stem}.*") if path != environment
    )
    assert "://" not in locks
    versions = re.findall(r"^([\w.-]+)==(\S+)", locks, re.MULTILINE)
    for entry in YAML(typ="safe").load(environment)["dependencies"]:
        if isinstance(entry, str):
            pins = ROOT.glob(f"envs/{environment.stem}.*.pin.txt")
            name = entry if "=" in entry else f"{entry}="
            assert {f"::{name}" in pin.read_text() for pin in pins} == {True}
        else:
            for wanted in map(Requirement, entry["pip"]):
                locked = [version for name, version in versions if name == wanted.name]
                assert {version in wanted.specifier for version in locked} == {True}
    assert ("nvidia" in locks.replace("nvidia-ml-py", "")) == environment.stem.endswith("-cuda")


def rules_with_a_command():
    text = "".join(path.read_text() for path in ROOT.glob("rules/*.smk"))
    rules = re.findall(r"^(?:rule|checkpoint) (\w+):\n((?: .*\n)+)", text, re.MULTILINE)
    return {name: body for name, body in rules if "shell:" in body}


def test_every_rule_has_its_own_script_and_an_environment():
    rules = rules_with_a_command()
    assert rules.keys() == {path.stem for path in ROOT.glob("scripts/*.py")}
    for name, body in rules.items():
        assert f'wiring.script("{name}")' in body
        assert "conda:" in body and "threads:" in body and "wiring.resources." in body


@pytest.mark.parametrize("name", STUDY_PARTS)
def test_a_studys_rule_agrees_with_the_study(name):
    body, data = rules_with_a_command()[f"study_{name}"], STUDY_PARTS[name].data
    constants = {value: key for key, value in vars(paths).items() if key.isupper()}
    assert (f"marker(paths.{constants[data]})" if data else "ancient(wiring.data_markers)") in body
    for pattern in (paths.DONE, f"{paths.STATE}/{paths.JOB_LOG}"):
        assert pattern.replace("{study}", name) in body
    assert f'study_environment("{name}")' in body and f'plan_of("{name}")' in body


def test_only_a_study_knows_its_name_its_workloads_and_its_variants():
    cases = [
        case
        for study in STUDIES.values()
        for device in study.runners
        for case in study.cases(study.settings(), Context(device))
    ]
    names = {word for case in cases for word in (case.study, case.workload, case.variant)}
    # These also have their everyday meaning.
    names -= {"disk", "examples", "memory", "records", "shards", "shared", "step", "tensorflow"}
    for package in ("config", "report", "results", "workdir", "workflow"):
        for path in (ROOT / "scripts/tfdyno" / package).rglob("*.py"):
            if path.stem == "migration":  # old files say nothing of their studies
                continue
            nodes = ast.walk(ast.parse(path.read_text()))
            assert not {n.value for n in nodes if isinstance(n, ast.Constant)} & names, path


def test_every_environment_that_takes_a_fingerprint_can_ask_for_an_nvidia_gpu():
    names = {name for part in STUDY_PARTS.values() for name in part.environments.values()}
    for name in {"report", "python", *names}:
        for lock in ROOT.glob(f"envs/{name}.linux-*.pip.txt"):
            assert "nvidia-ml-py==" in lock.read_text(), lock


def test_the_citation_and_the_catalogs_file_agree_with_the_project():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    citation, catalog = (
        YAML(typ="safe").load(ROOT / name)
        for name in ("CITATION.cff", ".snakemake-workflow-catalog.yml")
    )
    assert [citation[key] for key in ("title", "version", "license")] == [
        project[key] for key in ("name", "version", "license")
    ]
    assert catalog["usage"]["software-stack-deployment"]["conda"] is True
