"""Fetching one file with pooch."""

import os
from pathlib import Path
from typing import Any

_RETRIES = 3
_WORTH_RETRYING = (408, 429)  # besides the server's own errors, from 500 on


def download(url: str, file: Path, checksum: str | None) -> None:
    """A bad connection, a busy server and a wrong checksum get a few more tries."""
    import pooch

    store = pooch.create(
        file.parent,
        "",
        registry={file.name: checksum},
        urls={file.name: url},
        retry_if_failed=_RETRIES,
    )
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel("WARNING")  # a line for each of hundreds of files would bury a progress bar
    try:
        store.fetch(file.name, downloader=_get)
    finally:
        logger.setLevel(level)


def _get(url: str, draft: str, store: Any) -> None:
    import pooch

    # pooch's draft is its owner's alone. A file that is made anew follows the umask.
    os.remove(draft)
    try:
        pooch.HTTPDownloader()(url, draft, store)
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", 500)
        if status < 500 and status not in _WORTH_RETRYING:
            raise OSError(str(error)) from error  # pooch retries only the errors of requests
        raise
