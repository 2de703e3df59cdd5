"""Where Earmark keeps things."""

import contextlib
import errno
import os
import shutil
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import platformdirs

from earmark.errors import EarmarkError

_RENAME_TRIES, _RENAME_PAUSE = 40, 0.05


@dataclass(frozen=True)
class Paths:
    """The app's folders. None is made until something is written to it."""

    data: Path
    config: Path
    cache: Path
    models: Path

    @classmethod
    def locate(cls) -> "Paths":
        """The platform's usual folders, unless EARMARK_HOME or EARMARK_MODELS moves them."""
        if home := _from_environment("EARMARK_HOME"):
            data, config, cache = home / "data", home / "config", home / "cache"
            models = home / "models"
        else:
            usual = platformdirs.PlatformDirs("earmark", appauthor=False)
            data, config, cache = (
                usual.user_data_path,
                usual.user_config_path,
                usual.user_cache_path,
            )
            models = data / "models"
        return cls(data, config, cache, _from_environment("EARMARK_MODELS") or models)

    @property
    def database(self) -> Path:
        return self.data / "chats.sqlite"

    @property
    def settings(self) -> Path:
        return self.config / "settings.json"

    @property
    def remembered(self) -> Path:
        return self.config / "window.ini"

    @property
    def key_file(self) -> Path:
        return self.data / "lock.json"

    @property
    def in_use(self) -> Path:
        return self.data / "in-use"

    @property
    def switching(self) -> Path:
        return self.data / "switching"

    @property
    def index(self) -> Path:
        return self.cache / "search.sqlite"

    @property
    def blocks(self) -> Path:
        return self.cache / "blocks"

    @property
    def probes(self) -> Path:
        return self.cache / "devices.json"


def non_empty_path(given: str | os.PathLike[str]) -> Path:
    """`Path` would take an empty one, as from an unset variable, for the working folder."""
    if not os.fspath(given):
        raise EarmarkError("A path is empty. Name a file or a folder, or . for the working folder.")
    return Path(given)


def path_from(given: str | os.PathLike[str]) -> Path:
    """For a path that a command or a script was given."""
    try:
        non_empty_path(given).lstat()
    except (OSError, ValueError) as error:  # `Path.is_dir` and its like would raise for this one
        if isinstance(error, OSError) and error.errno == errno.ENAMETOOLONG:
            raise EarmarkError(f"The path {os.fspath(given)} is too long.") from error
    return Path(given)


def make_folders(folder: Path) -> None:
    """Make it and its parents where they are missing, for their owner only. Raises `OSError`."""
    if not folder.is_dir():
        if folder.parent != folder:
            make_folders(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def make_private(folder: Path) -> Path:
    """`make_folders`, with an error for the user."""
    try:
        make_folders(folder)
    except OSError as error:
        raise EarmarkError(
            f"Cannot make the folder {folder}: {error.strerror}. "
            "Set EARMARK_HOME to a folder that you can write to."
        ) from error
    return folder


def keep_private(*paths: Path) -> None:
    """Take away what others may do with Earmark's own files and folders, as after a copy."""
    for path in paths:
        with contextlib.suppress(OSError):  # it is missing, or its file system has no such rights
            if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
                path.chmod(mode & ~0o077)


def rename(source: Path, target: Path) -> None:
    """Move a file or a folder, in place of any file that is there. Raises `OSError`.

    Windows refuses while either is open elsewhere, as in a virus scanner, so it tries for 2 s.
    """
    for _ in range(_RENAME_TRIES):
        with contextlib.suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(_RENAME_PAUSE)
    source.replace(target)


def sync_folder(folder: Path) -> None:
    """Make its new names outlive a power cut. Windows has no call for that."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextlib.contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """Replace the file in one step, so that a failure or a power cut leaves the old one whole.

    A file that is replaced keeps its mode, and a link to it stays a link. In a private folder the
    file is private too, and a `private` one is so anywhere.
    """
    target = Path(os.path.realpath(path))
    # The name is shortened, since the whole one may already be as long as a name can be.
    partial = target.with_name(f".{target.name[:40]}.{os.getpid()}.part")
    try:
        with partial.open("wb") as file:
            with contextlib.suppress(OSError):  # it is new, or its file system has no such rights
                shutil.copymode(target, partial)
            if private or not target.parent.stat().st_mode & 0o077:
                keep_private(partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        rename(partial, target)
    except OSError as error:
        raise EarmarkError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _from_environment(name: str) -> Path | None:
    value = os.environ.get(name)
    return Path(value).expanduser().absolute() if value else None
