"""Files at URLs, through fsspec. A `Url` has the few methods of `Path` that inputs need."""

import glob
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tfdyno.errors import BadRequest, TfdynoError, one_line
from tfdyno.files import members_of
from tfdyno.records.compression import detect
from tfdyno.records.streamed import Chunks, Source, Stream
from tfdyno.redaction import without_secrets

_SCHEME = re.compile(r"([a-z][a-z0-9]+)://", re.IGNORECASE)
# Requests grow, so that `head` fetches little and a long read waits for few answers.
_FIRST_REQUEST, _LARGEST_REQUEST = 1 << 16, 1 << 24
_SILENT_SECONDS = 60
_VERSION_KEYS = ("size", "ETag", "etag", "generation", "mtime")


def is_url(text: str) -> bool:
    return bool(_SCHEME.match(text))


@cache
def _file_system(scheme: str, is_signed: bool) -> Any:
    import fsspec

    if not scheme.startswith("http"):
        return fsspec.filesystem(scheme, use_listings_cache=False)
    from aiohttp import ClientTimeout

    # aiohttp would end any download after five minutes, and unpack gzip without our checks.
    timeout = ClientTimeout(sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS)
    client = {"timeout": timeout, "trust_env": True, "auto_decompress": False}
    as_stored = {"Accept-Encoding": "identity"}
    return fsspec.filesystem(scheme, client_kwargs=client, encoded=is_signed, headers=as_stored)


@dataclass(frozen=True)
class Url(Stream):
    address: str

    def __str__(self) -> str:
        return without_secrets(self.address)

    def __truediv__(self, name: str) -> "Url":
        return Url(f"{self.address.rstrip('/')}/{name}")

    @property
    def name(self) -> str:  # type: ignore[override]
        name = posixpath.basename(without_secrets(self._without_query).rstrip("/"))
        return posixpath.basename(unquote(name)) if self._is_web else name

    @property
    def parent(self) -> "Url":
        return Url(posixpath.dirname(self._without_query.rstrip("/")) + "/")

    @property
    def is_pattern(self) -> bool:
        return self._is_glob or bool(members_of(self.name))

    @property
    def _is_glob(self) -> bool:
        return "*" in self._without_query if self._is_web else glob.has_magic(self.address)

    @property
    def _without_query(self) -> str:
        return self.address.partition("?")[0] if self._is_web else self.address

    @property
    def _scheme(self) -> str:
        return self.address.partition(":")[0].lower()

    @property
    def _is_web(self) -> bool:
        return self._scheme in ("http", "https")

    @contextmanager
    def _reaching(self, failure: type[TfdynoError], fix: str) -> Iterator[Any]:
        try:
            yield _file_system(self._scheme, self._is_web and "?" in self.address)
        except TfdynoError:
            raise
        except ImportError as error:
            raise BadRequest(
                f"{self} needs another package ({one_line(error)}). "
                "For s3, gs and https, `pip install '.[remote]'`."
            ) from None
        except Exception as error:  # each protocol's library has errors of its own
            cause = error.__cause__ or error
            said = f"{type(cause).__name__}: {cause}".replace(self.address, str(self))
            raise failure(f"cannot read {self} ({one_line(said)}). {fix}") from None

    @contextmanager
    def _looking(self) -> Iterator[Any]:
        with self._reaching(BadRequest, "Check the address and your credentials.") as files:
            yield files

    def entries(self) -> dict["Url", bool] | None:
        """What a folder or glob holds, and whether each is a file. None for one file."""
        members = members_of(self.name)
        if members and (shards := [u for u in self.parent.iterdir() if members.fullmatch(u.name)]):
            return dict.fromkeys(shards, True)
        with self._looking() as files:
            if self._is_glob:
                return self._entries(files.glob(self.address, detail=True).values())
            if self.address.endswith("/") or files.info(self.address)["type"] == "directory":
                return self._entries(files.ls(self.address, detail=True))
        return None

    def _entries(self, listed: Iterable[dict[str, str]]) -> dict["Url", bool]:
        return {
            Url(name if self._is_web else f"{self._scheme}://{name}"): entry["type"] == "file"
            for entry in listed
            # Not a listing page's links for sorting, nor the empty object that marks a folder.
            if not ((name := entry["name"]).endswith("/") or (self._is_web and "?" in name))
        }

    def iterdir(self) -> list["Url"]:
        """Empty where listing is not allowed, as on most web servers."""
        with suppress(BadRequest):
            return [url for url, is_file in (self.entries() or {}).items() if is_file]
        return []

    def version(self) -> dict[str, object]:
        with self._looking() as files:
            about = files.info(self.address)
        return {key: about.get(key) for key in _VERSION_KEYS}

    def is_file(self) -> bool:
        with suppress(BadRequest):
            return bool(self.version())
        return False

    def read_bytes(self) -> bytes:
        return b"".join(self.chunks())

    def compression(self) -> str:
        with self.open() as file:
            return detect(file)

    def chunks(self) -> Chunks:
        how = {"block_size": 0} if self._is_web else {"cache_type": "none"}
        with (
            self._reaching(TfdynoError, "Check the connection, and run again.") as files,
            files.open(self.address, "rb", **how) as file,
        ):
            size = self._stated_size(file.r.headers) if self._is_web else file.size
            received, request = 0, _FIRST_REQUEST
            while chunk := file.read(request):
                yield chunk
                received, request = received + len(chunk), min(2 * request, _LARGEST_REQUEST)
            if size not in (None, received):
                raise ConnectionError(f"only {received:,} of its {size:,} bytes came")

    def _stated_size(self, headers: dict[str, str]) -> int | None:
        if "Content-Length" in headers:
            return int(headers["Content-Length"])
        if "chunked" in headers.get("Transfer-Encoding", "").lower():
            return None  # a last chunk marks the end
        raise BadRequest(
            f"the server does not say where {self} ends, so a dropped connection would go unseen. "
            "Download it, and check its size yourself."
        )


Location = Path | Url


def located(sources: Iterable[Source]) -> list[Location]:
    """Those that lie in a folder, which pipes do not."""
    return [source for source in sources if isinstance(source, Location)]


def resolved(place: Location) -> Location:
    return Path(os.path.realpath(place)) if isinstance(place, Path) else place
