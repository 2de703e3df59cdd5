"""The list of chats and its search, at 1,000 and at 10,000 chats: python benchmarks/chats.py"""

import random
import statistics
import string
import tempfile
import time
from pathlib import Path

from earmark.storage.store import Store

PAGE = 150
SEARCHES = {
    "the list": "",
    "a word in most chats": "lease",
    "a word in one chat of 100": "indemnity",
    "a word in five chats": "zyzzyva",
    "a word in none": "quagga",
    "two words": "lease zyzzyva",
    "two letters": "契約",
}


def fill(store: Store, count: int) -> Store:
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(5000)]
    with store.database.writing():
        for number in range(count):
            chat, head = store.create(), None
            marks = " indemnity" * (number % 100 == 0) + " zyzzyva 契約" * (number < 5)
            for _ in range(2):
                head = store.add_turn(chat, head, " ".join(chance.choices(words, k=8)) + marks)
                store.grow_reply(head, " ".join(["lease", *chance.choices(words, k=30)]), "", [])
    return store


def seconds(store: Store, search: str) -> float:
    began = time.perf_counter()
    store.summaries(search, limit=PAGE)
    return time.perf_counter() - began


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        stores = [fill(Store(Path(folder, f"{n}.sqlite")), n) for n in (1000, 10_000)]
        print(f"| first {PAGE} of | 1,000 chats, ms | 10,000 | ratio |\n|---|---|---|---|")
        for title, search in SEARCHES.items():
            pairs = [[seconds(store, search) for store in stores] for _ in range(31)]
            few, many = (1000 * statistics.median(times) for times in zip(*pairs, strict=True))
            print(f"| {title} | {few:.2f} | {many:.2f} | {many / few:.1f} |")
        for store in stores:
            store.close()


if __name__ == "__main__":
    main()
