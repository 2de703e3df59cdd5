"""Where Earmark keeps things."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from earmark.errors import EarmarkError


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
    def blocks(self) -> Path:
        return self.cache / "blocks"

    @property
    def probes(self) -> Path:
        return self.cache / "devices.json"


def make_private(folder: Path) -> Path:
    """Make the folder if it is missing, readable by its owner only."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise EarmarkError(
            f"Cannot make the folder {folder}: {error.strerror}. "
            "Set EARMARK_HOME to a folder that you can write to."
        ) from error
    return folder


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file in one step, so that a failure leaves the old one whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        raise EarmarkError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _from_environment(name: str) -> Path | None:
    value = os.environ.get(name)
    return Path(value).expanduser().absolute() if value else None
