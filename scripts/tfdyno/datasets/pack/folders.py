"""Finds the splits, classes and images of a folder."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tfdyno.datasets.pack import class_names
from tfdyno.datasets.pack.examples import LABEL, PATH, Listing
from tfdyno.datasets.pack.image_files import is_image
from tfdyno.datasets.pack.request import Bad, Remarks
from tfdyno.datasets.pack.splitting import NO_LABEL, SPLITS, strata_of
from tfdyno.records.encoding import bytes_column, int_column
from tfdyno.records.features import Feature
from tfdyno.util.errors import BadRequest
from tfdyno.util.split_names import other_words, splits_named
from tfdyno.util.text import counted, first_few

# What systems and programs leave in folders. Some of it holds thumbnails.
_LITTER = re.compile(
    rb"\..*|__MACOSX|__pycache__|(eh)?thumbs\.db|desktop\.ini|@eaDir|\$RECYCLE\.BIN"
    rb"|System Volume Information|lost\+found|Icon\r|.*:Zone\.Identifier",
    re.IGNORECASE | re.DOTALL,
)
_DEEPEST = 100

_Identity = tuple[int, int]


@dataclass
class _Folder:
    path: str  # from the source
    name: str
    images: list[bytes]  # their paths from the source
    folders: list["_Folder"]  # only those that lead to images

    def all_images(self) -> Iterator[bytes]:
        yield from self.images
        for folder in self.folders:
            yield from folder.all_images()


def list_images(source: Path, remarks: Remarks) -> Listing:
    top = _scan(os.fsencode(source), b"", set(map(_identity, source.resolve().parents)), remarks)
    # As an archive gives when it is unpacked into a folder of its own name.
    while len(top.folders) == 1 and top.folders[0].folders and not _split_folders(top):
        if top.folders[0].images and len(top.folders[0].folders) < 2:
            break
        _pass_over_loose(top, remarks)
        top = top.folders[0]
        remarks.notes.append(f"the only folder is {top.path}, so that is taken as the source")
    top = _with_splits_above(top)
    splits = _split_folders(top)
    if splits:
        _pass_over_loose(top, remarks)
        for folder in (folder for folder in top.folders if folder not in splits.values()):
            images = counted(sum(1 for _ in folder.all_images()), "image")
            remarks.notes.append(f"{folder.path} is not a split, so its {images} stay out")
            remarks.passed_over.append(folder.path)
    by_split = {split: _unwrapped(folder) for split, folder in splits.items()} or {0: top}
    return _listing(source, by_split, remarks)


def _identity(path: Path | bytes) -> _Identity:
    status = os.stat(path)  # noqa: PTH116
    return status.st_dev, status.st_ino


def _scan(source: bytes, path: bytes, above: set[_Identity], remarks: Remarks) -> _Folder:
    """Follows links, but not back to a folder `above`. Paths are bytes, which take less memory."""
    folder = _Folder(os.fsdecode(path), os.fsdecode(path.rpartition(b"/")[2]), [], [])
    place = source + b"/" + path
    if path.count(b"/") > _DEEPEST:
        raise BadRequest(f"{folder.path} lies over {_DEEPEST} folders deep. Move it up.")
    try:
        if (identity := _identity(place)) in above:
            return folder
        with os.scandir(place) as entries:
            names = sorted((entry.name, _is_folder(entry)) for entry in entries)
    except OSError as error:
        remarks.bad.append(Bad(folder.path or ".", f"cannot be read: {error.strerror}"))
        return folder
    for name, is_folder in names:
        inner = path + b"/" + name if path else name
        if _LITTER.fullmatch(name):
            remarks.passed_over.append(os.fsdecode(inner))
        elif not is_folder and is_image(source + b"/" + inner):
            folder.images.append(inner)
        elif not is_folder:
            remarks.passed_over.append(os.fsdecode(inner))
        elif (found := _scan(source, inner, above | {identity}, remarks)).images or found.folders:
            folder.folders.append(found)
        else:
            remarks.passed_over.append(f"{found.path}/")
    return folder


def _is_folder(entry: os.DirEntry[bytes]) -> bool:
    # The entry's own method raises for a link that leads to itself.
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112


def _split_of(folder: _Folder) -> int | None:
    named = splits_named(folder.name)
    return SPLITS.index(named[0]) if len(named) == 1 else None


def _is_plain(folder: _Folder) -> bool:
    """Whether its name is a split's and nothing more."""
    return _split_of(folder) is not None and not other_words(folder.name)


def _split_folders(top: _Folder) -> dict[int, _Folder]:
    """The folders that are splits, by the split's number. Empty if they are classes."""
    named = [folder for folder in top.folders if _split_of(folder) is not None]
    if not _are_splits(named, top):
        return {}
    splits: dict[int, _Folder] = {}
    for number, name in enumerate(SPLITS):
        own = [folder for folder in named if _split_of(folder) == number]
        own = list(filter(_is_plain, own)) or own
        if own[1:]:
            raise BadRequest(
                f"{' and '.join(folder.path for folder in own)} are both the split {name}. "
                "Join them, or move one away."
            )
        splits |= {number: own[0]} if own else {}
    return splits


def _are_splits(named: list[_Folder], top: _Folder) -> bool:
    """Beside `bus` and `car`, `train` is a class, and so are `freight train` and `test tube`."""
    plain, others = list(filter(_is_plain, named)), len(top.folders) - len(named)
    if plain and len(plain) == len(top.folders):
        return True
    with_classes = [folder for folder in named if folder.folders and not folder.images]
    is_one_series = len({tuple(other_words(folder.name)) for folder in named}) == 1
    if with_classes and (plain[1:] or (is_one_series and named[1:])):
        return True
    # Otherwise the classes of train must show it: what lies beside it has the same, or none.
    for train in (folder for folder in with_classes if _split_of(folder) == 0):
        classes = {inner.name for inner in train.folders}
        beside = [{inner.name for inner in folder.folders} for folder in top.folders]
        is_shared = all(own & classes for own in beside if own)
        return len(classes) > 1 and is_shared and others <= 1
    return False


def _with_splits_above(top: _Folder) -> _Folder:
    """Turns `cat/train` and `cat/test` into `train/cat` and `test/cat`."""
    inner = [(outer, split) for outer in top.folders for split in outer.folders]
    is_inverted = all(_is_plain(split) for _, split in inner) and not any(
        outer.images or _is_plain(outer) for outer in top.folders
    )
    if not inner or not is_inverted:
        return top
    splits = {name: _Folder(name, name, [], []) for name in SPLITS}
    for outer, split in inner:
        splits[splits_named(split.name)[0]].folders.append(replace(split, name=outer.name))
    return replace(top, folders=[split for split in splits.values() if split.folders])


def _unwrapped(split: _Folder) -> _Folder:
    """Looks through `train/train/`, which is another trace of unpacking."""
    is_wrapper = len(split.folders) == 1 and not split.images
    if is_wrapper and split.folders[0].name.casefold() in (split.name.casefold(), "images"):
        return _unwrapped(split.folders[0])
    return split


def _pass_over_loose(folder: _Folder, remarks: Remarks) -> None:
    paths = list(map(os.fsdecode, folder.images))
    remarks.note_some(f"left out {counted(len(paths), 'image')} in no class's folder", paths)
    remarks.passed_over += paths


def _listing(source: Path, splits: dict[int, _Folder], remarks: Remarks) -> Listing:
    first = next(iter(splits.values()))
    if not first.folders:
        found = "has images, but no folders of them" if first.images else "has no images"
        unread = first_few([f"{bad.path} {bad.cause}" for bad in remarks.bad], 1)
        raise BadRequest(
            f"{source / first.path} {found}{f' ({unread})' * bool(unread)}. Put the images of each "
            "class in a folder of its name, or give a table of files and labels, with --image."
        )
    class_of = _classes(list(splits.values()))
    label = class_names.label_feature(LABEL, class_of.values(), remarks)
    numbers = {name: number for number, name in enumerate(label.class_names)}
    paths: list[bytes] = []
    runs = []  # of images with one label and split
    for split, top in splits.items():
        if top.folders:
            _pass_over_loose(top, remarks)
        else:
            remarks.notes.append(f"{top.path} has no class folders, so its labels are {NO_LABEL}")
        for folder in top.folders or [top]:
            before = len(paths)
            paths += folder.all_images()
            number = numbers[class_of[folder.path]] if top.folders else NO_LABEL
            runs.append((number, split, len(paths) - before))
    labels, given, counts = np.array(runs).T
    columns = {PATH: bytes_column(paths), LABEL: int_column(labels.repeat(counts))}
    strata = strata_of(labels, given).repeat(counts)
    return Listing(source, [label, Feature(PATH, "string")], columns, list(numbers), strata)


def _classes(splits: list[_Folder]) -> dict[str, str]:
    """The class of each folder. `val/Cat` joins `train/cat`, unless a split has both spellings."""
    names = [{f.path: class_names.tidy(f.name) for f in split.folders} for split in splits]
    is_case_meant = any(
        len(set(own.values())) > len(set(map(str.casefold, own.values()))) for own in names
    )
    spellings: dict[str, str] = {}
    return {
        path: name if is_case_meant else spellings.setdefault(name.casefold(), name)
        for own in names
        for path, name in own.items()
    }
