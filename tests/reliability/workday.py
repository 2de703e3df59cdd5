"""The work that kills.py interrupts, on a scripted model.

Each kind of work prepares its files, and gives its steps. A step is what a user does once, and
does again if it was cut off. Every text has a code word of its own, so that copies can be found.
"""

import contextlib
import itertools
import json
import os
import random
import re
import string
from functools import partial

from tests.review import invoices

import earmark
from earmark.cli.main import main
from earmark.matters.matters import Matters
from earmark.paths import Paths
from earmark.review.reviews import Reviews
from earmark.storage.store import Store

CODE_WORD = re.compile(rb"zq[a-p]{5}")
_FILLER = "The parties have read this clause, and they accept it as it stands."


def reply_to(prompt):
    """What the model says follows from all that it was given, so a different prompt shows."""
    last = prompt.rpartition("user\n")[2]
    if "Does the sentence state one?" in last:
        return "Yes" if "fee" in last.partition("Sentence:")[2] else "No"
    if last.startswith("Task:"):
        return "Statement"
    if any(column["question"] in last for column in invoices.COLUMNS):
        return invoices.answer(prompt)
    words = CODE_WORD.findall((last if "Summarise" in last else prompt).encode())
    return f"The fee of {words[0].decode()} is due on time."


def run(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


def run_deletion(*arguments):
    """It says that there is no such thing, if the kill came once all was done."""
    assert main([str(argument) for argument in arguments]) in (0, 1)


@contextlib.contextmanager
def stored():
    with contextlib.closing(Store(Paths.locate().database)) as store:
        yield store


def chats():
    """Their ids, by the system prompt or the matter that tells each from the others."""
    with stored() as store:
        return {s.matter or store.chat(s.id).system: s.id for s in store.summaries()}


class Workday:
    def __init__(self, folder, seed):
        self.folder, self.chance, self.words = folder, random.Random(seed), set()
        self._clock = 1_700_000_000

    def plan(self):
        """The kind of each step, and the step. Some of what is made stays for another round."""
        for number in itertools.count():
            yield from self._chat()
            yield from self._review()
            yield from self._matter()
            yield from self._deletions(keep=number % 2)

    def word(self):
        while (word := "zq" + "".join(self.chance.choices(string.ascii_lowercase[:16], k=5))) in (
            self.words
        ):
            pass
        self.words.add(word)
        return word

    def write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        self._clock += 1
        os.utime(path, (self._clock, self._clock))
        return path

    def contract(self, folder, clauses=2, name=None):
        word = self.word()
        text = "\n\n".join(
            f"{'The fee' if n % 2 else 'The term'} of {word} is set out as item {n}"
            + ", which binds the parties and all who come after them" * 5 * (clauses > 2)
            + "."
            for n in range(1, clauses + 1)
        )
        return self.write(folder / (name or f"{self.word()}.txt"), text)

    def invoice(self, folder, filler=0):
        text = (
            f"Invoice {self.word()}.\n\nThe total is £{self.chance.randrange(10, 999)}.\n\n"
            f"It is due on {self.chance.randrange(1, 28)} May 2030.\n\nThe buyer pays."
        )
        return self.write(folder / f"{self.word()}.txt", text + f"\n\n{_FILLER}" * filler)

    def _chat(self):
        system, folder = f"Act for {self.word()}.", self.folder / self.word()
        files = [self.contract(folder) for _ in range(3)]
        grounding = self.chance.choice(["whole", "passages"])

        def begin():
            if system not in chats():
                with earmark.Assistant() as assistant:
                    assistant.new_chat(folder, system=system, grounding=grounding)

        def go_on(*arguments):
            run(*arguments, "--chat", chats()[system])

        def remove():
            with earmark.Assistant() as assistant, contextlib.suppress(earmark.EarmarkError):
                assistant.open_chat(chats()[system]).remove_document(files[0])

        yield "chat", begin
        yield "chat", partial(go_on, "ask", f"What is the fee for {self.word()}?")
        self.contract(folder, name=files[1].name)
        yield "chat", partial(go_on, "ask", f"And for {self.word()}?", "--doc", files[1])
        yield "delete a document", remove
        long = self.contract(self.folder, clauses=7)
        yield "summarise", partial(go_on, "summarise", "--doc", long)
        yield "extract", partial(go_on, "extract", "fees")

    def _review(self):
        folder, note = self.folder / self.word(), self.word()
        # The second is worth reading whole for four questions, but not for the last two alone.
        files = [self.invoice(folder), self.invoice(folder, filler=37)]
        columns = [*invoices.COLUMNS, {"name": "Note", "question": f"Which invoice is {note}?"}]
        questions = self.write(self.folder / f"{note}.json", json.dumps(columns))
        command = ["review", "--each", "--questions", questions, "--doc", folder]
        ask = partial(run, *command, "--out", self.folder / "table.csv")

        def sign(how, file, column, *answer):
            name = f"{folder.name}/{file.name}"
            with stored() as store:
                newest = Reviews(store, None).summaries()[0].id
            with earmark.Assistant() as assistant:
                review = assistant.open_review(newest)
                if not review._cell(name, column).checked:
                    getattr(review, how)(name, column, *answer, by="Ann")

        yield "review", ask
        yield "correct", partial(sign, "correct", files[0], "Note", f"It is {self.word()}.")
        yield "sign off", partial(sign, "check", files[1], "Total")
        self.invoice(folder)
        yield "review", ask  # a second review, which takes over the cells of the first

    def _matter(self):
        name, folder, extra = f"Client {self.word()}", *(self.folder / self.word() for _ in "ab")
        files = [self.contract(folder) for _ in range(5)]
        self.contract(extra)

        def create():
            with stored() as store:
                exists = name in [matter.name for matter in Matters(store).all()]
            options = [] if exists else ["--doc", folder, "--doc", extra]
            run("matters", "sync" if exists else "create", name, *options)

        def ask(question):
            chat = chats().get(name)
            run("ask", question, *(("--chat", chat) if chat else ("--matter", name)))

        yield "sync", create
        yield "chat", partial(ask, f"What is the fee for {self.word()}?")
        files[0].unlink()
        files[1].rename(folder / f"{self.word()}.txt")
        self.words.remove(files[1].stem)  # renaming a file erases no copy of its former name
        for file in (*files[2:4], None, None):
            self.contract(folder, name=file and file.name)
        yield "sync", partial(run, "matters", "sync", name)
        yield "delete a document", partial(run_deletion, "matters", "remove", name, extra)

    def _deletions(self, keep):
        with stored() as store:
            found = {
                "chat": [chat.id for chat in store.summaries() if not chat.matter],
                "review": [review.id for review in Reviews(store, None).summaries()],
                "matter": [matter.name for matter in Matters(store).all()],
            }
        for kind, names in found.items():
            for name in self.chance.sample(names, max(0, len(names) - keep)):
                yield f"delete a {kind}", partial(run_deletion, f"{kind}s", "delete", name, "--yes")
