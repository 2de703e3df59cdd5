"""Tells which turns would carry a removed document's text into later prompts."""

from collections.abc import Callable, Iterator, Sequence

from earmark.documents.document import Document
from earmark.search.words import keywords
from earmark.storage.document_sets import Attachment
from earmark.storage.tree import Chat, Turn

Load = Callable[[Attachment], Document]


def drew_on(chat: Chat, removed: Sequence[Attachment], load: Load) -> list[tuple[Turn, set[str]]]:
    """The turns that quoted or cited any of `removed`, or have a word that is in no other document.

    Each comes with the names of those that it drew on. Sources alone do not tell: a reply can cite
    one file and slip in a name from another, or repeat what an earlier turn said.
    """
    names, found, borrowed = {attachment.name for attachment in removed}, [], {}
    for turn in chat.turns.values():
        if certain := _on_record_among(turn, names):
            found.append((turn, certain))
        elif words := _own_words(turn):
            borrowed[turn.id] = words
    wanted = set[str]().union(*borrowed.values())
    held = {each.name: set[str]().union(*_held(wanted, [each], load)) for each in removed}
    suspect = set[str]().union(*held.values())
    others = [a for a in chat.attachments if a.name not in names and not a.failure]
    for words in _held(suspect, others, load):
        suspect -= words
    for turn_id, words in borrowed.items():
        if own := words & suspect:
            found.append((chat.turns[turn_id], {name for name in names if own & held[name]}))
    return found


def on_record(turn: Turn) -> set[str]:
    """The documents that a turn quoted or cited.

    Without sources to show otherwise, a reply may hold anything that the model was given.
    """
    reply = turn.reply
    names = {source.document for source in (*turn.passages, *(reply.sources if reply else ()))}
    if reply and not reply.sources:
        names |= {d.name for d in reply.coverage.documents if d.read in ("whole", "partly")}
    return names


def _on_record_among(turn: Turn, names: set[str]) -> set[str]:
    was_cut_off = turn.reply is None and bool(turn.text or turn.thinking)
    return names if was_cut_off else names & on_record(turn)


def _own_words(turn: Turn) -> set[str]:
    """The words of the reply that were not in the question."""
    words = set(keywords(f"{turn.thinking} {turn.text}"))
    return words - set(keywords(turn.question))


def _held(words: set[str], attachments: Sequence[Attachment], load: Load) -> Iterator[set[str]]:
    """Which of `words` each part of the documents holds, for as long as any are left."""
    for attachment in attachments:
        if not words:
            return
        for page in load(attachment).pages:
            yield from (words.intersection(keywords(line)) for line in page.text.splitlines())
