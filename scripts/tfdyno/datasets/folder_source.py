"""The workflow's source `folder`: any images that `pack` takes, at one size."""

import io
import os
import tempfile
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from tfdyno.datasets.labelled import LabelledImages, Split
from tfdyno.datasets.pack import images, packing, workers
from tfdyno.datasets.pack.examples import IMAGE, LABEL, PATH, Examples, Listing
from tfdyno.datasets.pack.image_files import spellings
from tfdyno.datasets.pack.request import BadExamples, Remarks, Request
from tfdyno.datasets.pack.splitting import NO_LABEL, SPLITS
from tfdyno.datasets.settings import DataSettings
from tfdyno.records import example
from tfdyno.util.errors import BadRequest, TfdynoError
from tfdyno.util.files import digest
from tfdyno.util.text import counted, first_few

MOST_BYTES = 8_000_000_000  # of pixels, which several jobs hold in memory
_HELD_OUT = (Fraction(4, 5), Fraction(1, 5))
_MOST_NAMED = 50


def _request(settings: DataSettings, seed: int = 0) -> Request:
    return Request(
        Path(settings.path or "."),
        label=settings.label,
        image=settings.image,
        resize=2 * settings.size,  # so that the loss of the JPEG in between does not show
        skip_bad=settings.skip_bad,
        seed=seed,
    )


def _listing(settings: DataSettings, remarks: Remarks) -> Listing:
    request = _request(settings)
    if not request.source.exists():
        raise BadRequest(f"data.path is {request.source}, which is not a file or folder.")
    is_table = packing.is_table(request.source)
    if is_table != bool(settings.image) or (settings.label and not is_table):
        raise BadRequest(
            "with a table of image files, set data.image and data.label to its columns. "
            "With a folder, leave both out."
        )
    listing = packing.list_images(request, remarks)
    if not listing.class_names:
        raise BadRequest(f"{request.source} has no classes. Set data.label to a column of them.")
    if len(listing.strata) * 3 * settings.size**2 > MOST_BYTES:
        raise BadRequest(
            f"{len(listing.strata):,} images of {settings.size}×{settings.size} are over "
            f"{MOST_BYTES // 10**9} GB. Choose a smaller data.size, or fewer images."
        )
    return listing


def stamp(settings: DataSettings) -> str:
    """Changes when an image, its class or its split does. It reads no image."""
    listing, files = _listing(settings, Remarks()), []
    for path in listing.columns[PATH]:
        for name in map(os.fsdecode, spellings(path)):
            with suppress(OSError, ValueError):
                status = (listing.folder / name).stat()
                files.append((name, status.st_size, status.st_mtime_ns))
                break
    return digest([files, listing.strata.tolist()])


def load(settings: DataSettings, seed: int) -> LabelledImages:
    remarks = Remarks()
    with workers.for_images() as pool, tempfile.TemporaryDirectory() as scratch:
        listing = _listing(settings, remarks)
        labels, splits = np.divmod(listing.strata, len(SPLITS))
        test = int(splits[labels + NO_LABEL >= 0].max())
        request = replace(_request(settings, seed), fractions=None if test else _HELD_OUT)
        try:
            examples = images.examples(listing, request, Path(scratch), pool, remarks)
        except BadExamples as error:
            named = first_few([f"{path} {cause}" for path, cause in error.bad], _MOST_NAMED)
            raise TfdynoError(
                f"{counted(len(error.bad), 'image')} cannot be used: {named}. "
                "Repair the source, or set data.skip_bad to true."
            ) from None
        train, tested = _decoded(examples, (0, test or 1), settings.size)
    notes = [f"The images are cropped and resized to {settings.size}×{settings.size}."]
    if not test:
        notes.append(f"A fifth of each class was held out for testing, chosen with seed {seed}.")
    elif test == 1:
        notes.append("The validation split serves as the test split.")
    elif 1 in splits:
        notes.append("The validation split is not used.")
    remarks.note_some(
        f"left out {counted(len(remarks.bad), 'bad image')}", [b.path for b in remarks.bad]
    )
    notes += (f"Note: {note}." for note in remarks.notes)
    return LabelledImages("folder_images", "folder", {"train": train, "test": tested}, notes)


def _decoded(examples: Examples, wanted: tuple[int, int], size: int) -> list[Split]:
    counts = {split: examples.counts[split, 1:].sum() for split in wanted}
    splits = {
        split: Split(np.empty((count, size, size, 3), np.uint8), np.empty(count, np.int64))
        for split, count in counts.items()
    }
    filled = dict.fromkeys(wanted, 0)
    for block, own in examples.blocks:
        for payload, split in zip(block.payloads(), own.tolist(), strict=True):
            features = example.features_of(example.parse(payload))
            if split in wanted and (label := features[LABEL].int64.value[0]) != NO_LABEL:
                image = Image.open(io.BytesIO(features[IMAGE].bytes.value[0])).convert("RGB")
                splits[split].images[filled[split]] = ImageOps.fit(image, (size, size))
                splits[split].labels[filled[split]] = label
                filled[split] += 1
    return list(splits.values())
