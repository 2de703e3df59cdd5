"""The JSON files that describe a model."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earmark.errors import EarmarkError
from earmark.library.model_files import TOKENIZER

if TYPE_CHECKING:
    from tokenizers import Tokenizer


def read_object(path: Path, *, optional: bool = False) -> dict[str, Any]:
    """The file's JSON object; an empty one if the file is `optional` and absent."""
    try:
        value = json.loads(path.read_bytes())
    except FileNotFoundError:
        if optional:
            return {}
        raise EarmarkError(f"The model has no {path.name}.") from None
    except OSError as error:
        raise EarmarkError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise EarmarkError(f"The model's {path.name} is not valid JSON: {error}.") from error
    if not isinstance(value, dict):
        raise EarmarkError(f"The model's {path.name} does not hold a JSON object.")
    return value


def read_tokenizer(folder: Path) -> "Tokenizer":
    from tokenizers import Tokenizer  # listing the installed models should not wait for it

    if not (folder / TOKENIZER).is_file():
        raise EarmarkError(f"The model has no {TOKENIZER}.")
    try:
        return Tokenizer.from_buffer((folder / TOKENIZER).read_bytes())
    except ValueError as error:
        raise EarmarkError(f"The model's {TOKENIZER} is damaged: {error}.") from error
