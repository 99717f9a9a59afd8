"""Finds a source's files by their names, without reading them.

Every data file in a folder is used or named, and any doubt about the splits is a refusal.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tfdyno.util.errors import BadRequest
from tfdyno.util.split_names import TEST, TRAIN, VALIDATION, other_words, splits_named
from tfdyno.util.text import first_few

ON_DISK = {
    "idx": "the folder of IDX files",
    "npz": "the .npz file",
    "csv": "the CSV file, or a folder with one for training and one for testing",
    "folder": "the folder of images, or a table that names them",
}
_IDX = re.compile(
    r"(?!\.)(.*?)[-._]?(images|labels)[-._]idx(?:[13][-._]ubyte|2[-._]int)(\.gz)?", re.IGNORECASE
)
_TABLE = re.compile(r"(?!\.).*\.[ct]sv(\.gz)?", re.IGNORECASE)
_NO_DATA = re.compile(
    r"\..*|(readme|licen[cs]e).*|thumbs\.db|desktop\.ini|__\w+"
    r"|.*\.(py|ipynb|sh|r|md|rst|pdf|html?|ya?ml|toml|log|png|jpe?g|keras)",
    re.IGNORECASE,
)
_OWN_FOLDERS = ("data", "history", "logs", "results")  # of a work directory
# Inside a longer word, but not as in `pretrained` or `latest`.
_INSIDE = {TRAIN: re.compile("(?<!pre)(?<!cons)train"), TEST: re.compile("(?<!la)(?<!con)test")}
_DEFAULT_NAME = "mnist"


class Found(NamedTuple):
    """A source's files by split, and the other data files beside them."""

    splits: dict[str, Sequence[Path]]  # `train` and `test`, or `train` alone
    unused: Sequence[Path] = ()
    stamp: str = ""  # in place of the files, where there are too many to read at each start

    @property
    def files(self) -> list[Path]:
        return [file for files in self.splits.values() for file in files]

    @property
    def notes(self) -> list[str]:
        used = {split: files[0].name for split, files in self.splits.items()}
        test = used.get(TEST, TEST)
        if not self.unused and splits_named(test) == [TEST] and _are_related(used[TRAIN], test):
            return []
        roles = " and ".join(f"{name} for {split}ing" for split, name in used.items())
        unused = first_few([path.name for path in self.unused], 100)
        return [f"It uses {roles}." + f" Not used: {unused}." * bool(unused)]


def find(source: str, path: Path, name: str | None) -> Found:
    """The files of an `idx`, `csv` or `npz` source. `name` is data.name, if the user set it."""
    if source in ("idx", "csv"):
        return (find_pairs if source == "idx" else find_tables)(path, name)
    if not path.is_file():
        raise BadRequest(f"data.path is {path}, which is not a file. Name the .npz file.")
    return Found({TRAIN: [path]})


def find_pairs(folder: Path, name: str | None = None) -> Found:
    """The IDX file of images and that of labels, for each split."""
    if not folder.is_dir():
        raise BadRequest(
            f"data.path is {folder}, which is not a folder. Name the IDX files' folder."
        )
    found: dict[str, dict[str, Path]] = {}
    # Sorted, so that an unpacked file wins over its .gz.
    entries = sorted(path for path in folder.iterdir() if _IDX.fullmatch(path.name))
    # Kaggle's download has each file in a folder of its own name.
    entries += sorted(path for own in entries if own.is_dir() for path in own.iterdir())
    for path in filter(Path.is_file, entries):
        if match := _IDX.fullmatch(path.name):
            found.setdefault(match[1].lower(), {}).setdefault(match[2].lower(), path)
    if not found:
        raise BadRequest(
            f"{folder} has no IDX files. Set data.path to a folder with files named like "
            "train-images-idx3-ubyte.gz and train-labels-idx1-ubyte.gz."
        )
    pairs: dict[str, Sequence[Path]] = {}
    for split, prefix in _choose(folder, found, name, "pair of IDX files").items():
        for missing in {"images", "labels"} - found[prefix].keys():
            present = next(iter(found[prefix].values()))
            raise BadRequest(f"{present} has no {missing} file beside it. Add it to the folder.")
        pairs[split] = found[prefix]["images"], found[prefix]["labels"]
    return _with_the_rest(folder, pairs)


def find_tables(path: Path, name: str | None = None) -> Found:
    if path.is_file():
        return Found({TRAIN: [path]})
    files = sorted(path.iterdir()) if path.is_dir() else []
    files = [file for file in files if _TABLE.fullmatch(file.name) and file.is_file()]
    if not files:
        raise BadRequest(f"data.path is {path}, which is no CSV file and holds none. Correct it.")
    found = {file.name: file for file in files if not _is_packed_twin(file)}
    chosen = _choose(path, found, name, "table")
    return _with_the_rest(path, {split: [found[key]] for split, key in chosen.items()})


def _is_packed_twin(path: Path) -> bool:
    """Whether this is a gzip copy of the file beside it, going by the size in its trailer."""
    plain = path.with_suffix("")
    if path.suffix.lower() != ".gz" or not plain.is_file() or path.stat().st_size < 4:
        return False
    with path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        return int.from_bytes(file.read(), "little") == plain.stat().st_size % 2**32


def _with_the_rest(folder: Path, splits: dict[str, Sequence[Path]]) -> Found:
    """Adds the folder's unused files. Refuses a lone file if another may be its other split."""
    used = {part for files in splits.values() for file in files for part in (file, file.parent)}
    used |= {state.parent for state in folder.glob("*/.tfdyno")}  # work directories
    if (folder / ".tfdyno").is_dir():
        used |= {folder / name for name in _OWN_FOLDERS}
    unused = sorted(p for p in folder.iterdir() if p not in used and not _NO_DATA.fullmatch(p.name))
    lone = splits[TRAIN][0].name
    for other in (path.name for path in unused if len(splits) == 1):
        if TRAIN not in _suggested_splits(lone) and _suggested_splits(lone):
            is_doubtful = _suggested_splits(other) != _suggested_splits(
                lone
            )  # it may be the training data
        else:
            is_doubtful = bool(_suggested_splits(other) - _suggested_splits(lone)) and _are_related(
                lone, other
            )
        if is_doubtful:
            raise BadRequest(
                f"{folder} holds {other} too, which cannot be read with {lone}. Give both the "
                "same form and the same name but for `train` and `test`, or move one away."
            )
    return Found(splits, [path for path in unused if path.exists()])


def _suggested_splits(name: str) -> set[str]:
    """The splits that a name suggests, even inside a longer word."""
    return {*splits_named(name), *(s for s, word in _INSIDE.items() if word.search(name.lower()))}


def _data_set(name: str) -> list[str]:
    """The words of a file name that identify its data set, such as `emnist` and `letters`."""
    return other_words(re.sub(r"(?i)\.[ct]sv\b.*|[-._]?(images|labels)[-._]idx.*", "", name))


def _are_related(one: str, other: str) -> bool:
    """Whether two names are of one data set, as `mnist_train_small` and `mnist_test (1)` are."""
    names = (_data_set(name.partition(".")[0]) for name in (one, other))
    ours, theirs = ({word for word in words if not word.isdigit()} for words in names)
    return ours <= theirs or theirs <= ours


def _choose(
    folder: Path, found: Mapping[str, object], name: str | None, kind: str
) -> dict[str, str]:
    """Picks the key in `found` for each split, using `name` if there are several data sets."""
    if name in (None, _DEFAULT_NAME) and (clear := _roles(list(found))):
        return clear
    subsets: dict[str, list[str]] = {}
    for key in found:
        subsets.setdefault("-".join(_data_set(key)), []).append(key)
    wanted = "-".join(_data_set(name or ""))
    named = [subset for subset in subsets if wanted and f"-{subset}".endswith(f"-{wanted}")]
    names = first_few(sorted(subset.removeprefix("emnist-") for subset in subsets if subset), 20)
    keys = list(found)
    if wanted in named or len(named) == 1:
        keys = subsets[wanted if wanted in named else named[0]]
    elif name not in (None, _DEFAULT_NAME):
        fix = f"Choose one of: {names}" if names else "Leave data.name out"
        raise BadRequest(
            f"data.name is {name}, but {folder} has no one subset of that name. {fix}."
        )
    if clear := _roles(keys):
        return clear
    usable = [subset for subset in subsets if subset and _is_data_set(subsets[subset])]
    if len(usable) == len(subsets) > 1:
        raise BadRequest(
            f"{folder} holds several data sets: {first_few(keys, 20)}. "
            f"Set data.name to one of: {names}."
        )
    raise BadRequest(
        f"{folder} has more than one {kind}, and it is unclear which is for training and which "
        f"for testing: {first_few(keys, 20)}. Keep one {kind.split()[0]}, or one with `train` in "
        "its name and one with `t10k` or `test`."
    )


def _is_data_set(keys: Sequence[str]) -> bool:
    roles = _roles(keys)
    return len(roles) == 2 or (len(roles) == 1 and not _suggested_splits(roles[TRAIN]))


def _roles(keys: Sequence[str]) -> dict[str, str]:
    """The keys for `train` and `test`, or nothing if in doubt. Validation can serve as test."""
    if len(keys) == 1:
        return {TRAIN: keys[0]}
    train, test, validation = (
        [key for key in keys if splits_named(key) == [split]] for split in (TRAIN, TEST, VALIDATION)
    )
    others = set(keys) - {*train, *test, *validation}
    may_be_a_split = any(map(_suggested_splits, others)) if test else others
    test = test or validation
    if len(train) == len(test) == 1 and not may_be_a_split:
        return {TRAIN: train[0], TEST: test[0]}
    return {}
