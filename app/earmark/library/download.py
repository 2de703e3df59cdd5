"""Fetches a model's files from Hugging Face. No other code in Earmark goes out.

The hub's client lists files and supplies addresses and credentials. The transfer is done here,
because that client throws a partial file away when it is interrupted, and checks no hash.
"""

import contextlib
import hashlib
import os
import re
import ssl
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import httpx2
import huggingface_hub as hub
import truststore
from huggingface_hub.constants import HF_HUB_DOWNLOAD_TIMEOUT
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.hf_api import RepoFile
from huggingface_hub.utils import build_hf_headers, parse_ratelimit_headers  # type: ignore[attr-defined]

from earmark.errors import EarmarkError
from earmark.library.filenames import inside
from earmark.library.sources import ConnectionFailed, HubRefused, Repository
from earmark.paths import rename
from earmark.progress import Progress, Report, format_seconds, ignore

T = TypeVar("T")

_PAUSES = (0.5, 2.0)  # seconds before each new try, while tries bring no new bytes
_MOST_WAITS, _LONGEST_WAIT, _WAIT_STEP = 3, 900, 0.25
_REFUSALS = (401, 403, 404)
_BY_FOLDER = "You can also fetch the model another way and add its folder."
_WEB_PAGE = (
    "A web page came back in place of the model, which usually means that a proxy or a network "
    f"wants you to sign in. {_BY_FOLDER}"
)


class _AskedToWait(Exception):
    def __init__(self, seconds: int) -> None:
        self.seconds = seconds


class _Unreachable(Exception):
    """It is none of the errors for which the hub's client would go on trying."""


class _Client(httpx2.Client):
    """Offline, the hub's client would try to list files for 23 s without a word."""

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if "/api/models/" not in request.url.path:
            return super().send(request, **options)
        pauses = iter(_PAUSES)
        while True:
            try:
                return super().send(request, **options)
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                if (pause := next(pauses, None)) is None:
                    raise _Unreachable(error) from error
                time.sleep(pause)


@dataclass(frozen=True)
class RemoteFile:
    """`digest` is the SHA-256 of a large file, or Git's SHA-1 object id of a small one."""

    repository: str
    url: str
    size: int
    digest: str

    def matches(self, path: Path) -> bool:
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        if len(self.digest) == 64:
            start = hashlib.sha256()
        else:
            start = hashlib.sha1(b"blob %d\0" % self.size, usedforsecurity=False)
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: start).hexdigest() == self.digest


def list_files(
    repository: Repository, report: Report = ignore
) -> tuple[str, dict[str, RemoteFile]]:
    """The commit that the revision stands for now, and its files by path."""
    if hub.is_offline_mode():
        raise EarmarkError(f"HF_HUB_OFFLINE is set, so nothing can be downloaded. {_BY_FOLDER}")
    hub.set_client_factory(_make_client)
    api, name, commit = hub.HfApi(), repository.id, repository.revision
    try:
        with _explained(name):
            if not re.fullmatch(r"[0-9a-f]{40}", commit):
                commit = (
                    _patiently(lambda: api.model_info(name, revision=commit), report).sha or commit
                )
            tree = _patiently(
                lambda: list(api.list_repo_tree(name, revision=commit, recursive=True)), report
            )
    except HFValidationError as error:
        raise EarmarkError(f"{name} is not a repository's name: {error}") from error
    except (AttributeError, KeyError, TypeError, ValueError) as error:  # the answer is not JSON
        raise EarmarkError(_WEB_PAGE) from error
    return commit, {
        file.path: RemoteFile(
            name,
            hub.hf_hub_url(name, file.path, revision=commit),
            file.size,
            file.lfs.sha256 if file.lfs else file.blob_id,
        )
        for file in tree
        if isinstance(file, RepoFile)
    }


class Download:
    """Files on their way into a folder. Each takes its real name only once its hash is right."""

    def __init__(
        self, files: Mapping[str, RemoteFile], folder: Path, label: str, report: Report
    ) -> None:
        self._files, self._folder, self._label, self._report = files, folder, label, report
        self._paths = {name: inside(folder, name, "The repository") for name in files}
        self._drop_strays()
        self.total = sum(file.size for file in files.values())
        self._held = {name: self._bytes_on_disk(name) for name in files}
        self._started, self._received = time.monotonic(), 0

    @property
    def done(self) -> int:
        return sum(self._held.values())

    def fetch(self, names: Iterable[str]) -> None:
        self._announce()
        for name in names:
            file, path, partial = self._files[name], self._paths[name], self._partial(name)
            if file.matches(path):
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            partial.touch()
            with _explained(file.repository):
                self._complete(name)
            if not file.matches(partial):
                partial.unlink()
                raise EarmarkError(
                    f"{name} arrived damaged: its hash is not the one that the hub lists. "
                    f"It has been deleted, so try again. {_BY_FOLDER}"
                )
            rename(partial, path)

    def _complete(self, name: str) -> None:
        """Go on for as long as each try gets further than any before it."""
        furthest = self._held[name] = self._bytes_on_disk(name)
        pauses = iter(_PAUSES)
        while self._held[name] < self._files[name].size:
            try:
                _patiently(lambda: self._receive(name), self._report)
            except (httpx2.TransportError, httpx2.HTTPStatusError) as error:
                if isinstance(error, httpx2.HTTPStatusError) and not _may_pass(error.response):
                    raise
                if self._held[name] > furthest:
                    furthest, pauses = self._held[name], iter(_PAUSES)
                elif (pause := next(pauses, None)) is None:
                    raise
                else:
                    time.sleep(pause)

    def _receive(self, name: str) -> None:
        file = self._files[name]
        # A range of compressed bytes would not line up with what is on disk.
        headers = {**build_hf_headers(library_name="earmark"), "Accept-Encoding": "identity"}
        if self._held[name]:
            headers["Range"] = f"bytes={self._held[name]}-"
        with hub.get_session().stream("GET", file.url, headers=headers) as response:
            response.raise_for_status()
            if _is_web_page(response) and not name.endswith((".html", ".htm")):
                raise EarmarkError(_WEB_PAGE)
            if response.status_code != httpx2.codes.PARTIAL_CONTENT:
                self._held[name] = 0  # the server sends the whole file
            with self._partial(name).open("ab") as partial:
                partial.truncate(self._held[name])
                for chunk in response.iter_bytes():
                    self._held[name] += partial.write(chunk)
                    partial.flush()  # stopping kills this process
                    self._received += len(chunk)
                    if self._held[name] > file.size:
                        return  # not this file, as its hash will show
                    self._announce()
        if self._held[name] < file.size:
            raise httpx2.ReadError(f"{name} ended early")

    def _announce(self) -> None:
        elapsed, left = time.monotonic() - self._started, None
        if elapsed > 1 and self._received:
            left = (self.total - self.done) * elapsed / self._received
        self._report(Progress(self._label, self.done, self.total, "bytes", left))

    def _partial(self, name: str) -> Path:
        # With the digest in the name, a file that changed on the hub is not resumed.
        tag = hashlib.sha256(self._files[name].digest.encode()).hexdigest()[:12]
        return self._paths[name].with_name(f"{self._paths[name].name}.{tag}.part")

    def _bytes_on_disk(self, name: str) -> int:
        present = (path for path in (self._paths[name], self._partial(name)) if path.is_file())
        return min(next((path.stat().st_size for path in present), 0), self._files[name].size)

    def _drop_strays(self) -> None:
        """Delete what an earlier attempt fetched of another revision or another model."""
        wanted = {*self._paths.values(), *map(self._partial, self._files)}
        for path in list(self._folder.rglob("*")):
            if path.is_file() and path not in wanted:
                path.unlink()


def _patiently(request: Callable[[], T], report: Report) -> T:
    """Waits as long as the hub asks when it has had too many requests, and shows that it does."""
    waits = 0
    while True:
        try:
            return request()
        except _AskedToWait as asked:
            if (waits := waits + 1) > _MOST_WAITS or asked.seconds > _LONGEST_WAIT:
                raise EarmarkError(
                    "Hugging Face has had too many requests from this network (HTTP 429). Try "
                    f"again in {format_seconds(asked.seconds)}, or set HF_TOKEN. {_BY_FOLDER}"
                ) from None
            end = time.monotonic() + asked.seconds
        while (left := end - time.monotonic()) > 0:
            report(Progress("Waiting, as Hugging Face asks", seconds_left=left))
            time.sleep(min(left, _WAIT_STEP))


def _raise_if_asked_to_wait(response: httpx2.Response) -> None:
    """For every response, since the hub's own client would wait without a word."""
    if response.status_code == httpx2.codes.TOO_MANY_REQUESTS:
        if limit := parse_ratelimit_headers(response.headers):
            raise _AskedToWait(limit.reset_in_seconds + 1)  # it is given in whole seconds
        if re.fullmatch("[0-9]{1,9}", seconds := response.headers.get("Retry-After", "")):
            raise _AskedToWait(int(seconds))


def _make_client() -> httpx2.Client:
    """A client that trusts the system's certificates and follows the proxy variables."""
    certificates = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if bundle := os.environ.get("SSL_CERT_FILE"):
        try:
            certificates.load_verify_locations(bundle)
        except OSError as error:
            raise EarmarkError(f"Cannot use SSL_CERT_FILE, {bundle}: {error}.") from error

    def limit_waiting(request: httpx2.Request) -> None:
        # Set on each request, because the hub's client asks for no limit when it lists files.
        request.extensions["timeout"] = httpx2.Timeout(HF_HUB_DOWNLOAD_TIMEOUT).as_dict()

    try:
        return _Client(
            verify=certificates,
            follow_redirects=True,
            event_hooks={"request": [limit_waiting], "response": [_raise_if_asked_to_wait]},
        )
    except (ImportError, ValueError, httpx2.InvalidURL) as error:
        raise EarmarkError(f"The proxy that is set cannot be used: {error}") from error


def _may_pass(response: httpx2.Response) -> bool:
    return response.status_code in (408, 429, 500, 502, 503, 504)


def _is_web_page(response: httpx2.Response) -> bool:
    return str(response.headers.get("Content-Type", "")).startswith("text/html")


@contextlib.contextmanager
def _explained(repository: str) -> Iterator[None]:
    """Turns the ways in which a request fails into what the user can do about them."""
    try:
        yield
    except (HfHubHTTPError, httpx2.HTTPStatusError) as error:
        status = error.response.status_code
        if status in _REFUSALS:
            raise HubRefused(
                f"Hugging Face refused {repository} (HTTP {status}). It may be misspelt, blocked "
                "on this network, or need a token in HF_TOKEN."
            ) from error
        who = "The proxy wants you to sign in" if status == 407 else "Hugging Face is failing"
        raise EarmarkError(f"{who} (HTTP {status}). Try again later. {_BY_FOLDER}") from error
    except (httpx2.HTTPError, _Unreachable) as error:
        if any(isinstance(each, httpx2.TimeoutException) for each in (error, error.__cause__)):
            cause = f"nothing came for {HF_HUB_DOWNLOAD_TIMEOUT} s"
        else:
            cause = str(error).rstrip(".") or type(error).__name__
        raise ConnectionFailed(
            f"The connection to Hugging Face failed while fetching {repository}: {cause}. "
            f"Try again, and the download will go on from where it stopped. {_BY_FOLDER}"
        ) from error
