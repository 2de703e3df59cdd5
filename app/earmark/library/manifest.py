"""earmark.json, the record of an installed model.

Every later release must open it. So fields are only ever added, readers ignore those that they do
not know, and `format` rises only for a change that an older reader would misread.
"""

import datetime
import json
from dataclasses import dataclass
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.library.filenames import inside
from earmark.library.jsonfile import read_object
from earmark.library.model_files import MANIFEST
from earmark.paths import write_atomically

FORMAT = 1
VARIANT_MARK = "@"
"""The CPU variant is in the folder `<name>`, and any other in `<name>@<variant>`."""


@dataclass(frozen=True)
class InstalledModel:
    """One variant of a model: "cpu", or the name of the provider that it was built for.

    `source` is a repository or a folder; `fingerprint` hashes graph, weights and tokenizer.
    """

    name: str
    folder: Path
    source: str
    fingerprint: str
    installed: datetime.date
    size_bytes: int
    context: int
    notes: tuple[str, ...]
    variant: str = "cpu"


def write_manifest(model: InstalledModel, revision: str | None) -> None:
    """The name and the folder are left out, so that a model can be moved or renamed."""
    variant = {
        "folder": ".",
        "fingerprint": model.fingerprint,
        "size_bytes": model.size_bytes,
        "context": model.context,
    }
    record = {
        "format": FORMAT,
        "source": model.source,
        "revision": revision,
        "installed": model.installed.isoformat(),
        "notes": model.notes,
        "variants": {model.variant: variant},
    }
    write_atomically(model.folder / MANIFEST, json.dumps(record, indent=2).encode())


def read_manifest(folder: Path) -> InstalledModel:
    try:
        record = read_object(folder / MANIFEST)
        if record["format"] <= FORMAT:
            kind = "cpu" if "cpu" in record["variants"] else min(record["variants"])
            variant = record["variants"][kind]
            place = variant["folder"]
            return InstalledModel(
                name=folder.name.partition(VARIANT_MARK)[0],
                folder=folder if place == "." else inside(folder, place, MANIFEST),
                source=str(record["source"]),
                fingerprint=str(variant["fingerprint"]),
                installed=datetime.date.fromisoformat(record["installed"]),
                size_bytes=int(variant["size_bytes"]),
                context=int(variant["context"]),
                notes=tuple(record["notes"]),
                variant=kind,
            )
    except (EarmarkError, KeyError, TypeError, ValueError) as error:
        raise EarmarkError(
            f"The {MANIFEST} of the model {folder.name} is damaged. "
            "Remove the model and add it again."
        ) from error
    raise EarmarkError(
        f"The model {folder.name} was installed by a newer Earmark. Update Earmark, or remove the "
        "model and add it again."
    )
