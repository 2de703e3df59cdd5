"""The contract that comes with Earmark, for a first question. scripts/make_sample.py makes it."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from earmark.storage.document_sets import Attachment

CONTRACT = Path(str(resources.files("earmark.resources"))) / "sample" / "sample-contract.pdf"
QUESTIONS = (
    "What is the limit on the Supplier's total liability?",
    "How much notice must the Customer give to end the agreement early?",
    "What interest is due if an invoice is paid late?",
)


def is_only_sample(attachments: Sequence[Attachment]) -> bool:
    return [each.path.name for each in attachments if not each.failure] == [CONTRACT.name]
