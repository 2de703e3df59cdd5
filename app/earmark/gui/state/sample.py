"""The contract that comes with Earmark, for a first question. scripts/make_sample.py makes it."""

import functools
import hashlib
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from earmark.storage.document_sets import Attachment

CONTRACT = Path(str(resources.files("earmark.resources"))) / "sample" / "sample-contract.pdf"
QUESTIONS = (
    "What is the limit on the Supplier's total liability?",
    "How can the Customer end the agreement early?",
    "What interest is due if an invoice is paid late?",
)


def is_only_sample(attachments: Sequence[Attachment]) -> bool:
    """It goes by content, since a user's own file may have the same name."""
    read = [each for each in attachments if not each.failure]
    return len(read) == 1 and read[0].digest == _digest()


@functools.cache
def _digest() -> str:
    return hashlib.sha256(CONTRACT.read_bytes()).hexdigest()
