"""The notes that jobs make on parts of documents. Each is erased with its attachment."""

from earmark.documents.document import Document
from earmark.storage.database import Database


class StoredNotes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, key: str) -> str | None:
        with self._database.reading() as db:
            row = db.execute("SELECT note FROM notes WHERE key = ?", (key,)).fetchone()
            return None if row is None else str(row[0])

    def keep(self, document: int, key: str, part: str, note: str) -> None:
        """Nothing is kept for an attachment that has been removed meanwhile."""
        with self._database.writing() as db:
            db.execute(
                "INSERT OR IGNORE INTO notes SELECT ?, id, ?, ? FROM attachments WHERE id = ?",
                (key, part, note, document),
            )

    def drop_outdated(self, attachment: int, document: Document) -> None:
        """For a file that has changed: only the notes on text that it still has are kept."""
        with self._database.writing() as db:
            query, text = "SELECT rowid, part FROM notes WHERE attachment = ?", document.text
            gone = [(row,) for row, part in db.execute(query, (attachment,)) if part not in text]
            db.executemany("DELETE FROM notes WHERE rowid = ?", gone)
