"""The search model's files: where they are, and how they get there.

It is no chat model, so it has a folder of its own, which the list of models passes over.
"""

import shutil
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.library.job import Install, run_job
from earmark.library.sources import Origin, Repository
from earmark.paths import make_private
from earmark.progress import Progress, Report, ignore

NAME = "all-minilm-l6-v2"
REPOSITORY = Repository("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9")
GRAPH, TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
_FILES = (TOKENIZER, GRAPH)
_MOST_BYTES = 40_000_000


def folder(models: Path) -> Path:
    return models / ".search" / NAME


def is_installed(models: Path) -> bool:
    return _is_whole(folder(models))


def source_of(text: str) -> Origin | None:
    """Where to get the search model, if that is what the user's `text` names."""
    if text.lower().removeprefix("https://huggingface.co/") in (NAME, REPOSITORY.id.lower()):
        return REPOSITORY
    try:
        path = Path(text).expanduser().resolve()
        # Exports of chat models have files of the same names, but are far larger.
        if _is_whole(path) and (path / GRAPH).stat().st_size < _MOST_BYTES:
            return path
    except (OSError, RuntimeError, ValueError):
        pass  # the caller tries it as a chat model, and says what is wrong with it
    return None


def add(models: Path, source: Origin = REPOSITORY, report: Report = ignore) -> None:
    """Install it, or replace a damaged copy. It appears in a single rename."""
    import filelock  # brings asyncio with it, which asking a question should not wait for

    place = folder(models)
    make_private(models)
    work = make_private(place.parent) / ".partial"
    job = Install(source, NAME, work / "download", work / "staging", False)
    try:
        with filelock.FileLock(place.parent / ".lock", timeout=0):
            run_job(job, _fetch, report)
            shutil.rmtree(place, ignore_errors=True)
            job.downloads.rename(place)
            shutil.rmtree(work)
    except filelock.Timeout:
        raise EarmarkError(f"{NAME} is already being installed.") from None
    except OSError as error:
        raise EarmarkError(f"Cannot install {NAME}: {error}.") from error


def add_if_missing(models: Path, report: Report) -> tuple[str, ...]:
    """For the download of a chat model, which must not fail on its account. Gives any notes."""
    try:
        if not is_installed(models):
            add(models, REPOSITORY, report)
    except EarmarkError as error:
        return (f"Search is by words alone until `earmark models add {NAME}` succeeds. {error}",)
    return ()


def remove(models: Path) -> None:
    if not folder(models).exists():
        raise EarmarkError(f"No model named {NAME} is installed.")
    try:
        shutil.rmtree(folder(models))
    except OSError as error:
        raise EarmarkError(f"Cannot remove {NAME}: {error}.") from error


def _fetch(job: Install, report: Report) -> None:
    try:
        (job.downloads / GRAPH).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(job.source, Path):
            for name in _FILES:
                report(Progress(f"Copying {NAME}"))
                shutil.copyfile(job.source / name, job.downloads / name)
            return
        from earmark.library import download  # adding a folder loads no network code

        listing = download.list_files(job.source)[1]
        if missing := next((name for name in _FILES if name not in listing), None):
            raise EarmarkError(f"{job.source} has no {missing}.")
        files = {name: listing[name] for name in _FILES}
        download.Download(files, job.downloads, "Downloading the search model", report).fetch(files)
    except OSError as error:
        raise EarmarkError(f"Cannot install {NAME}: {error}.") from error


def _is_whole(place: Path) -> bool:
    return all((place / name).is_file() for name in _FILES)
