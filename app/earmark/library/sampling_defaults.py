"""How each model is sampled when the user has not said otherwise."""

from dataclasses import dataclass

from earmark.library import catalog
from earmark.library.manifest import InstalledModel


@dataclass(frozen=True)
class SamplingDefaults:
    """The values here are for a model whose maker's advice is not in the catalogue."""

    temperature: float = 0.3
    top_p: float = 0.9
    top_k: int = 40
    thinking_tokens: int = 2048
    """How long the model may think before it has to answer."""


def sampling_defaults(model: InstalledModel, *, thinking: bool) -> SamplingDefaults:
    entry = catalog.entry_of(model.name, model.source)
    if not entry:
        return SamplingDefaults()
    return SamplingDefaults(**entry.sampling | (entry.thinking_sampling if thinking else {}))
