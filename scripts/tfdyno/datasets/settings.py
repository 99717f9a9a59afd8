"""The settings of the stages from the source to the preprocessed shards."""

from dataclasses import dataclass
from typing import Annotated, Literal

from tfdyno.util.settings import Count, FileCount, PathText, Range, Size, by_preset, setting

Compression = Literal["none", "gzip", "zlib"]


@dataclass(frozen=True)
class DataSettings:
    source: Literal["sample", "tfds", "idx", "npz", "csv", "folder"] = by_preset(
        "`sample` (5,000 MNIST digits), `tfds`, `idx`, `npz`, `csv`, or a `folder` of images",
        smoke="sample",
        quick="sample",
        full="tfds",
    )
    path: PathText | None = setting(None, "the source's file or folder, or the TFDS data directory")
    name: str = by_preset(
        "the TFDS data set, or one of several in a folder, such as EMNIST's `letters`",
        smoke="mnist",
        quick="mnist",
        full="mnist",
    )
    label: str | None = setting(
        None, "a table's column of classes. For `csv` also `first`, `last`, or its number from 1"
    )
    image: str | None = setting(None, "for `folder` with a table as its path: the column of files")
    size: Annotated[int, Range(8, 1024)] = setting(
        32, "for `folder`: the side of the square to which each image is cropped and resized"
    )
    skip_bad: bool = setting(False, "for `folder`: go on without images that cannot be decoded")


@dataclass(frozen=True)
class ShardSettings:
    count: FileCount = setting(10, "files a split, unless one of the next two is set")
    records: Count | None = setting(None, "records a file")
    size: Size | None = setting(None, "the most a file holds before compression, such as `200MB`")
    assign: Literal["contiguous", "round-robin", "hash"] = setting(
        "contiguous", "or, with `shards.count`, `round-robin` or `hash`, as in `tfdyno split`"
    )
    compression: Compression = setting(
        "none", "or `gzip` or `zlib`, for `data/shards` only, which TFDS then cannot open"
    )
    index: bool = setting(False, "write a DALI index beside each uncompressed shard")


@dataclass(frozen=True)
class PreprocessSettings:
    filter: Literal["smooth", "none"] = setting(
        "smooth", "the 3×3 mean; or `none`, to train on the images as they are"
    )

    @property
    def changes_images(self) -> bool:
        return self.filter != "none"
