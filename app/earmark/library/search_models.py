"""The search models' files: where they are, and how they get there.

They are no chat models, so they have a folder of their own, which the list of models passes over.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.library import model_files
from earmark.library.job import Install, run_job
from earmark.library.jsonfile import read_object
from earmark.library.sources import Origin, Repository
from earmark.paths import make_private, rename
from earmark.progress import Progress, Report, ignore

NAME = "search-models"
"""What the user calls the embedder, the reranker and the span finder together."""
_CHECKPOINT = (model_files.CHECKPOINT_CONFIG, "model.safetensors")
_MOST_READY_MADE_BYTES = 40_000_000


@dataclass(frozen=True)
class SearchModel:
    name: str
    repository: Repository
    graph: str = model_files.GRAPH
    download_bytes: int = 0
    installed_bytes: int = 0

    def folder(self, models: Path) -> Path:
        return models / ".search" / self.name

    def work_folder(self, models: Path) -> Path:
        return models / ".search" / ".partial" / self.name

    def is_installed(self, models: Path) -> bool:
        return self.is_in(self.folder(models))

    def is_in(self, place: Path) -> bool:
        return all((place / name).is_file() for name in (model_files.TOKENIZER, self.graph))


EMBEDDER = SearchModel(
    "paraphrase-multilingual-minilm-l12-v2",
    Repository(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    ),
    download_bytes=479_723_763,
    installed_bytes=131_234_513,
)
RERANKER = SearchModel(
    "mmarco-mminilmv2-l12-h384-v1",
    Repository(
        "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1", "1427fd652930e4ba29e8149678df786c240d8825"
    ),
    download_bytes=487_676_249,
    installed_bytes=131_325_011,
)
SPAN_FINDER = SearchModel(
    "roberta-base-squad2",
    Repository("deepset/roberta-base-squad2", "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4"),
    download_bytes=497_610_153,
    installed_bytes=132_015_294,
)
"""Tells whether a passage in English states the answer to a question."""
ENGLISH = SearchModel(
    "all-minilm-l6-v2",
    Repository("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"),
    "onnx/model_quantized.onnx",
    download_bytes=23_684_031,
    installed_bytes=23_684_031,
)
"""A small, ready-made embedder for English. It is used where `EMBEDDER` is not installed."""
USUAL = (EMBEDDER, RERANKER, SPAN_FINDER)


def embedder_in(models: Path) -> SearchModel | None:
    return next((model for model in (EMBEDDER, ENGLISH) if model.is_installed(models)), None)


def missing(models: Path) -> list[SearchModel]:
    return [model for model in USUAL if not model.is_installed(models)]


def describe(models: Path) -> str:
    """How search ranks with what is installed."""
    meaning = {EMBEDDER: " and meaning", ENGLISH: " and, in English, meaning", None: " alone"}
    reranked = ", then by a reranker" * RERANKER.is_installed(models)
    return f"by words{meaning[embedder_in(models)]}{reranked}"


def named(text: str) -> tuple[SearchModel, ...]:
    """The search models that the user's `text` is the name or the repository of."""
    name = text.lower().removeprefix("https://huggingface.co/")
    if name == NAME:
        return USUAL
    return tuple(m for m in (*USUAL, ENGLISH) if name in (m.name, m.repository.id.lower()))


def sources_of(text: str) -> dict[SearchModel, Origin]:
    """Where to get the search models that the user's `text` names. It may be a folder."""
    if by_name := named(text):
        return {model: model.repository for model in by_name}
    try:
        path = Path(text).expanduser().resolve()
        # Exports of chat models have files of the same names, but are far larger.
        if ENGLISH.is_in(path) and (path / ENGLISH.graph).stat().st_size < _MOST_READY_MADE_BYTES:
            return {ENGLISH: path}
        config = read_object(path / model_files.CHECKPOINT_CONFIG)
        if config.get("architectures") == ["RobertaForQuestionAnswering"]:
            return {SPAN_FINDER: path}
        if config.get("model_type") in ("bert", "xlm-roberta"):
            scores_pairs = "SequenceClassification" in str(config.get("architectures"))
            return {RERANKER if scores_pairs else EMBEDDER: path}
    except (OSError, RuntimeError, ValueError, EarmarkError):
        pass  # the caller tries it as a chat model, and says what is wrong with it
    return {}


def add(
    models: Path, model: SearchModel, source: Origin | None = None, report: Report = ignore
) -> None:
    """Install it, or replace a damaged copy. It appears in a single rename."""
    import filelock  # brings asyncio with it, which asking a question should not wait for

    place = model.folder(models)
    make_private(models)
    make_private(place.parent)
    work = model.work_folder(models)
    job = Install(
        source or model.repository, model.name, work / "download", work / "staging", False
    )
    try:
        with filelock.FileLock(place.parent / ".lock", timeout=0):
            run_job(job, _install, report)
            shutil.rmtree(place, ignore_errors=True)
            rename(job.staging, place)
            shutil.rmtree(work)
    except filelock.Timeout:
        raise EarmarkError(f"{model.name} is already being installed.") from None
    except OSError as error:
        raise EarmarkError(f"Cannot install {model.name}: {error}.") from error


def add_missing(models: Path, report: Report = ignore) -> None:
    for model in missing(models):
        add(models, model, report=report)


def add_if_possible(models: Path, report: Report) -> tuple[str, ...]:
    """For the download of a chat model, which must not fail on their account. Gives any notes."""
    try:
        add_missing(models, report)
    except EarmarkError as error:
        until = f"until `earmark models add {NAME}` succeeds"
        return (f"Search is {describe(models)} {until}. {error}",)
    return ()


def discard_unfinished(models: Path) -> None:
    """Delete what has arrived of them, unless an install is at work on it."""
    import filelock

    for work in (w for model in USUAL if (w := model.work_folder(models)).exists()):
        try:
            with filelock.FileLock(work.parents[1] / ".lock", timeout=0):
                shutil.rmtree(work)
        except filelock.Timeout:
            return
        except OSError as error:
            raise EarmarkError(f"Cannot remove {work}: {error}.") from error


def remove(models: Path, name: str) -> None:
    if not (folders := [f for model in named(name) if (f := model.folder(models)).exists()]):
        raise EarmarkError(f"No model named {name} is installed.")
    try:
        for folder in folders:
            shutil.rmtree(folder)
    except OSError as error:
        raise EarmarkError(f"Cannot remove {name}: {error}.") from error


def _install(job: Install, report: Report) -> None:
    from earmark.library.convert.encoder import VOCABULARY, convert_encoder  # slow to load

    ready_made = job.name == ENGLISH.name
    tokenizer = VOCABULARY if job.name == SPAN_FINDER.name else (model_files.TOKENIZER,)
    names = (*tokenizer, *((ENGLISH.graph,) if ready_made else _CHECKPOINT))
    try:
        shutil.rmtree(job.staging, ignore_errors=True)  # left by an install that was killed
        source = job.source if isinstance(job.source, Path) else _download(job, names, report)
        if not ready_made:
            convert_encoder(source, job.staging, report)
            return
        (job.staging / ENGLISH.graph).parent.mkdir(parents=True)
        for name in names:
            report(Progress(f"Copying {job.name}"))
            shutil.copyfile(source / name, job.staging / name)
    except OSError as error:
        raise EarmarkError(f"Cannot install {job.name}: {error}.") from error


def _download(job: Install, names: tuple[str, ...], report: Report) -> Path:
    from earmark.library import download  # adding a folder loads no network code

    assert isinstance(job.source, Repository)
    listing = download.list_files(job.source, report)[1]
    if absent := next((name for name in names if name not in listing), None):
        raise EarmarkError(f"{job.source} has no {absent}.")
    files = {name: listing[name] for name in names}
    (job.downloads / names[-1]).parent.mkdir(parents=True, exist_ok=True)
    download.Download(files, job.downloads, "Downloading a search model", report).fetch(files)
    return job.downloads
