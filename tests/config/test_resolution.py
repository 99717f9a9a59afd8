import codecs
import json
import random

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

import write_settings
from support import ROOT, write_idx_pair
from tfdyno.cli import main
from tfdyno.config import resolution
from tfdyno.config.reading import Layer, read_assignment
from tfdyno.config.sections import SETTINGS, TargetSettings
from tfdyno.config.validation import json_schema, validate
from tfdyno.config.yaml_text import parse
from tfdyno.studies import STUDIES
from tfdyno.util.errors import BadRequest

DEFAULTS = ROOT / "config.yaml"
MULTIPLYING = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


def resolve(directory, *assignments):
    return resolved(directory, map(read_assignment, assignments))


def resolved(directory, layers):
    return resolution.as_json(resolution.resolve(DEFAULTS, directory, layers))


def test_the_generated_files_are_current():
    for path, text in write_settings.files().items():
        read = json.loads if path.suffix == ".json" else str  # pydantic may write 0 as 0.0
        assert read(path.read_text(encoding="utf-8")) == read(text), "run tools/write_settings.py"


def test_the_schema_takes_the_defaults_and_refuses_a_wrong_key_or_value():
    schema = Draft202012Validator(json_schema())
    schema.validate(YAML(typ="safe").load(DEFAULTS))
    schema.validate({"devices": "cpu", "records": {"size": "2GB"}, "training": {"steps": "all"}})
    assert not any(map(schema.is_valid, [{"sede": 1}, {"seed": -1}, {"kernel": {"sizes": [2]}}]))


def test_each_declared_value_passes_its_own_checks(tmp_path):
    for key, entry in SETTINGS.items():
        for value in (entry.presets or {"default": entry.default}).values():
            section, _, name = key.rpartition(".")
            given = {section: {name: value}} if section else {name: value}
            assert validate(Layer(given, key, tmp_path)) == given


def test_targets_are_typed_and_resolve_to_themselves(tmp_path):
    layers = [read_assignment("cluster.targets=[{node: a, gpus: 2}, {each: GPU}]")]
    config = resolution.resolve(DEFAULTS, tmp_path, layers)
    assert config.cluster.targets == [TargetSettings(node="a", gpus=2), TargetSettings(each="gpu")]
    again = Layer(resolution.as_json(config), "again", tmp_path)
    assert resolution.resolve(DEFAULTS, tmp_path, [again]) == config


@pytest.mark.parametrize("preset", ["smoke", "quick", "full"])
def test_a_preset_completes_every_study_and_resolves_to_itself(tmp_path, preset):
    settings = resolve(tmp_path, f"preset={preset}", "shards.size=2 MB", "training.steps=all")
    unset = {key for study in STUDIES for key, value in settings[study].items() if value is None}
    of_a_script = {"files", "module", "arguments", "python", "directory"}
    assert unset == {"function", "input_shape", "folder", *of_a_script}
    assert resolved(tmp_path, [Layer(settings, "again", tmp_path)]) == settings


def test_without_a_directory_no_config_yaml_is_read(tmp_path, monkeypatch):
    (tmp_path / "config.yaml").write_text("learning_rate: 0.1")
    monkeypatch.chdir(tmp_path)
    assert resolve(None, "seed=6")["seed"] == 6


def test_later_layers_win_and_the_preset_only_fills_gaps(tmp_path):
    (tmp_path / "config.yaml").write_text("seed: 5\nreplicates: 3\ntraining: {epochs: 9}\ndata:\n")
    settings = resolve(tmp_path, "seed=6", "preset=smoke")
    assert (settings["seed"], settings["replicates"]) == (6, 3)
    assert (settings["training"]["epochs"], settings["training"]["steps"]) == (9, 4)


@pytest.mark.parametrize(
    "written, clean",
    [
        ("devices=GPU", "devices=[gpu]"),
        ("devices=[cpu, CPU]", "devices=[cpu]"),
        ("kernel.seconds=1e-3", "kernel.seconds=0.001"),
        ("kernel.sizes=1e4", "kernel.sizes=[10000]"),
        ("shards.size=200 MB", "shards.size=200000000"),
        ("preprocess.filter=None", "preprocess.filter=none"),
        ("shards.index=Yes", "shards.index=true"),
        ("training={epochs: 3}", "training.epochs=3"),
    ],
)
def test_values_as_people_write_them(tmp_path, written, clean):
    assert resolve(tmp_path, written) == resolve(tmp_path, clean) != resolve(tmp_path)


@pytest.mark.parametrize("label", ["007", "1.10", "no", "#1", "a: b", "[x", "=1+1", "{x}", "Büro"])
def test_a_label_stays_text(tmp_path, label):
    assert resolve(tmp_path, f"label={label}")["label"] == label


@pytest.mark.parametrize("start, encoding", [(codecs.BOM_UTF8, "utf-8"), (b"", "utf-16")])
def test_files_saved_on_windows(tmp_path, start, encoding):
    (tmp_path / "config.yaml").write_bytes(start + "label: Büro\r\nseed: 3\r\n".encode(encoding))
    assert [resolve(tmp_path)[key] for key in ("label", "seed")] == ["Büro", 3]


def test_merge_keys_and_a_version_line(tmp_path):
    (tmp_path / "config.yaml").write_text(
        "%YAML 1.1\n---\nkernel: &k {seconds: 7}\n"
        "pipeline: {<<: [*k, {seconds: 8, records: 9}]}\nrecords: {seconds: 5, <<: *k}"
    )
    settings = resolve(tmp_path)
    assert [settings[study]["seconds"] for study in ("kernel", "pipeline", "records")] == [7, 7, 5]
    assert settings["pipeline"]["records"] == 9


@pytest.mark.parametrize(
    "assignment, number",
    [
        ("training.batch_size=[1,024]", "1,024"),
        ("training.batch_size=1,024", "1,024"),
        ("kernel.sizes=[256, 10,000]", "10,000"),
        ("kernel.sizes=[2.048]", "2.048"),
        ("pipeline.records=10.000", "10.000"),
        ("pipeline={records: 10,000}", "10,000"),
        ("timeout=3.600", "3.600"),
        ("records.size=1.500 MB", "1.500"),
        ("seed=042", "042"),
    ],
)
def test_a_number_with_two_readings_is_named(tmp_path, assignment, number):
    with pytest.raises(BadRequest, match=f"has {number}, which can be read as"):
        resolve(tmp_path, assignment)


@pytest.mark.parametrize(
    "key, written, value",
    [
        ("training.batch_size", "[64,128]", [64, 128]),
        ("pipeline.shards", "[1,100]", [1, 100]),
        ("pipeline.records", "10.0", 10),
        ("kernel.seconds", "1.125", 1.125),
        ("training.target_accuracy", "0.985", 0.985),
    ],
)
def test_a_number_with_one_reading_is_read(tmp_path, key, written, value):
    section, name = key.split(".")
    assert resolve(tmp_path, f"{key}={written}")[section][name] == value


def test_any_text_is_read_or_refused(tmp_path):
    pieces = [
        *"[]{}:,-?!&*|>'\"%@\n ",
        "seed",
        "data",
        ": ",
        "<<",
        "&a ",
        "*a",
        "!!int ",
        "1",
        "\\U",
    ]
    generator, refused = random.Random(0), 0
    for _ in range(1500):
        text = "".join(generator.choices(pieces, k=generator.randrange(1, 9)))
        try:
            validate(Layer(parse(text, "text"), "text", tmp_path))
        except BadRequest:
            refused += 1
    assert 1000 < refused < 1500


def test_a_shape_keeps_its_equal_sides(tmp_path):
    assert resolve(tmp_path, "pipeline.input_shape=[28, 28]")["pipeline"]["input_shape"] == [28, 28]


def test_a_relative_path_starts_where_it_was_written(tmp_path, monkeypatch):
    write_idx_pair(tmp_path / "digits", "train", 20)
    (tmp_path / "config.yaml").write_text("data: {source: idx, path: digits}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path / "digits")
    for assignments in ([], ["data.path=."], ["data.path=~/digits"]):
        assert resolve(tmp_path, *assignments)["data"]["path"] == str(tmp_path / "digits")


@pytest.mark.parametrize(
    "arguments, content, message",
    [
        (
            ["--set", "data.sorce=idx"],
            "",
            "data.sorce is not a setting. The nearest one is data.source",
        ),
        (["--set", "l\udce4bel=3"], "", "nearest one is label"),
        (["--set", "epochs=3"], "", "nearest one is training.epochs"),
        (["--set", "trainig.epochs=3"], "", "nearest one is training"),
        (["--set", "data.source=tdfs"], "", "or csv or folder. Did you mean tfds?"),
        (["--set", "replicates=0"], "", "replicates is 0, but must be a whole number from 1"),
        (["--set", "training.steps=many"], "", "a whole number from 1, or all"),
        (["--set", "kernel.seconds=nan"], "", "must be a number above 0"),
        (["--set", "devices=[]"], "", "each cpu or gpu"),
        (["--set", "shards.size=big"], "", "'big' is not a size"),
        (["--set", "seed"], "", "KEY=VALUE"),
        (["--set", "seed=null"], "", "seed is empty, but must be a whole number"),
        (["--set", "data=3"], "", "data is 3, but must be a set of `key: value` lines"),
        (["--set", "again=perhaps"], "", "must be true or false"),
        (["--set", "cluster.time=1:30"], "", "a whole number of minutes"),
        (["--set", "cluster.targets=gpu"], "", "a list such as [{partition: cpu}"),
        (["--set", "cluster.account=a b"], "", "a name of letters"),
        (["--study", "training"], "{devices: cpu, training: {modes: xla@gpu}}", "Add gpu to"),
        (["--set", "data.source=idx"], "", "set data.path"),
        (["--set", "data.path=digits"], "", "Set data.source to folder, idx, npz, csv or tfds"),
        (["--set", "pipeline.function=blur"], "", "like file.py:function"),
        (["--set", "pipeline.function=absent.py:blur"], "", "absent.py, which is not a file"),
        (["--set", f"pipeline.function={__file__}:resolve"], "", "needs pipeline.input_shape"),
        (["--set", "pipeline.files=*.absent"], "", "matches no file"),
        (["--study", "records", "--set", "devices=gpu"], "", "Add cpu to devices"),
        (["--set", "training.models=cnm"], "", "training.models"),
        (["--set", "training.models=absent.py:build"], "", "absent.py, which is not a file"),
        (["--set", "cluster.memory=16"], "", "Give it a unit"),
        (["--set", "cluster.targets=[{partiton: a}]"], "", "partition"),
        (["--set", "cluster.targets={partition: a}"], "", "add --profile slurm"),
        (["--preset", "quik"], "", "Did you mean quick?"),
        (["--study", "kernels"], "", "Did you mean kernel?"),
        (["--configfile", "absent.yaml"], "", "cannot read the config file absent.yaml"),
        (["--", "--directory=x"], "", "before the `--`"),
        (["--set", "replicates=100000"], "", "up to 1,000"),
        (["--set", "records.size=100TB"], "", "of disk space"),
        (["--set", "training.batch_size=9000000"], "", "of memory"),
        (["--set", "kernel.sizes=1000000"], "", "of memory"),
        (["--set", "pipeline.rows=100000000"], "", "of memory"),
        (["--set", f"kernel.sizes={list(range(3, 300))}"], "", "up to 200"),
        (["--set", f"seed={'[' * 5000}"], "", "nested over 20 deep"),
        ([], "seed: &a [*a]", "inside what it names"),
        ([], "%YAML 1.3\n---\nseed: 1", "Remove the %YAML line"),
        ([], "data: {<<: 3}", "must name a section"),
        ([], 'label: "\\0"', "none NUL"),
        pytest.param([], "#" * 300_000, "larger than 256 kB", id="large"),
        pytest.param([], f"seed: {'[' * 5000}{']' * 5000}", "nested over 20 deep", id="deep"),
        pytest.param([], MULTIPLYING, "with its aliases written out", id="aliases"),
        ([], "lable: x", "config.yaml: lable is not a setting. The nearest one is label"),
        ([], "data.source: idx", "not with a dot"),
        ([], "seed: 1\nseed: 2", "line 2: found duplicate key"),
        ([], "data:\n\tsource: idx", "line 2"),
        ([], "- seed", "the config is ['seed']"),
        ([], "label: B\xfcro", "Save it as UTF-8"),
    ],
)
def test_a_bad_request_is_refused_before_any_job(tmp_path, capsys, arguments, content, message):
    (tmp_path / "config.yaml").write_text(content, encoding="latin-1")
    assert main(["run", "--no-conda", "--directory", str(tmp_path), *arguments]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["config.yaml"]


@pytest.mark.parametrize(
    "given, counts",
    [([], (4, 6)), (["replicates=4"], (4, 0)), (["replicates=2", "extra_replicates=9"], (2, 9))],
)
def test_a_number_of_replicates_that_is_set_is_exact(tmp_path, given, counts):
    config = resolution.resolve(ROOT / "config.yaml", tmp_path, map(read_assignment, given))
    assert (config.replicates, config.extra_replicates) == counts
