"""Downloading a public dataset from its publisher, and importing it."""

import errno
import gzip
import hashlib
import io
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx2

from mobility import __version__
from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.core.spelling import shell_command
from mobility.datasets import tile_consent
from mobility.datasets.importing import Import, import_dataset
from mobility.datasets.options import ImportOptions
from mobility.datasets.publishers import PUBLISHED, SHANGHAI_BY_HAND, Download, Published
from mobility.datasets.store import check_new_name


def published(source: str) -> Published:
    if (key := source.lower().replace("_", "-").replace("ã", "a")) not in PUBLISHED:
        raise MobilityError(
            f"{source!r} cannot be fetched. Choose from: {', '.join(PUBLISHED)}. {SHANGHAI_BY_HAND}"
        )
    return PUBLISHED[key]


def fetch_dataset(
    source: str,
    name: str | None = None,
    *,
    replace: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Import:
    """Download a public dataset from its publisher, and import it as the papers use it.

    Downloads are kept in the workspace, so fetching again with other options downloads nothing.

    Args:
        source: "nyc", "getnext-nyc", "tky", "ca", "yjmob", "geolife", or a city of Massive-STEPS, such as
            "steps-tokyo".
        name: What to call the dataset. The default is `source`.
        replace, progress, options: As for `import_dataset`.
    """
    entry, name = published(source), name or source
    options = {**entry.options, **options}
    check_new_name(name, replace=replace)
    ImportOptions.of(options)
    paths: list[Path] = []
    for download in entry.downloads:
        try:
            paths.append(_download(download, progress))
        except (OSError, ValueError, httpx2.HTTPError) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES, errno.EROFS):
                raise workspace.write_error(workspace.folder("downloads"), error) from error
            raise MobilityError(
                f"Could not download {download.file}: {_cause(error)}. {_by_hand(entry, name)}"
            ) from error
    done = import_dataset(paths, name, replace=replace, progress=progress, **options)
    # With a file of the user's own mixed in, the data is no longer public.
    if all(options.get(each) is None for each in ("places", "polygons", "areas", "reader")):
        tile_consent.mark_public(done.dataset.fingerprint)
    return done


def _download(download: Download, progress: Progress) -> Path:
    """Download a file unless it is there already. It gets its name only once it has been checked."""
    path = workspace.folder("downloads") / download.file
    if path.exists():
        if not _is_the_file(path, download):
            raise MobilityError(f"{path} is not the publisher's file. Move it away, and fetch again.")
        return path
    headers = {"User-Agent": f"mobility-lab/{__version__}"}  # Zenodo refuses a library's own
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, download.file)
        with (
            httpx2.stream("GET", download.url, headers=headers, timeout=30, follow_redirects=True) as reply,
            draft.open("wb") as file,
        ):
            total = int(reply.raise_for_status().headers.get("content-length", 0)) or None
            for block in reply.iter_bytes():
                file.write(block)
                progress(f"Downloading {download.file}", reply.num_bytes_downloaded, total)
        if not _is_the_file(draft, download):
            raise ValueError(download.url)
        return draft.replace(path)


def _is_the_file(path: Path, download: Download) -> bool:
    """Check a file by its checksum. With none, its header or gzip's own tells it from an error page."""
    try:
        if download.checksum:
            algorithm, _, expected = download.checksum.rpartition(":")
            start = b"blob %d\0" % path.stat().st_size if algorithm == "git" else b""
            name = {"git": "sha1", "": "sha256"}.get(algorithm, algorithm)
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, lambda: hashlib.new(name, start, usedforsecurity=False))
            return digest.hexdigest() == expected
        if download.opening:
            with path.open("rb") as file:
                return download.opening in file.readline(4096)
        with gzip.open(path) as stream:
            return stream.seek(0, io.SEEK_END) > 0
    except (OSError, EOFError, zlib.error):
        return False


def _cause(error: Exception) -> str:
    if isinstance(error, httpx2.HTTPStatusError):
        return f"the server answered {error.response.status_code}"
    if isinstance(error, OSError | httpx2.HTTPError):
        return "the server could not be reached, or the connection broke"
    return "what arrived is not that file, or fails its checksum"


def _by_hand(entry: Published, name: str) -> str:
    urls, files = zip(*((download.url, download.file) for download in entry.downloads), strict=True)
    return (
        f"Try again later, or get the data yourself from {' and '.join(urls)} and run: "
        f"{shell_command('import', *files, name=name, **entry.options)}\n{entry.remark}"
    )
