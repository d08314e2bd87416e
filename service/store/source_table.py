"""The stored sources: each one's config, and what it has counted."""

from typing import NamedTuple

from service.store.connection import Database, as_text


class Source(NamedTuple):
    name: str
    config: str  # JSON
    messages: int = 0
    rejected: int = 0
    last_error: str | None = None


class SourceTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, config: str) -> bool:
        """False if the name is taken."""
        return self.add(Source(name, config))

    def add(self, source: Source) -> bool:
        statement = "INSERT INTO sources VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
        with self._database.writing() as db:
            return bool(db.execute(statement, source).rowcount)

    def replace(self, name: str, config: str) -> None:
        with self._database.writing() as db:
            db.execute("UPDATE sources SET config = ? WHERE name = ?", (config, name))

    def count(self, name: str, messages: int, rejected: int, last_error: str | None = None) -> None:
        """Add to a source's counters."""
        with self._database.writing() as db:
            db.execute(
                "UPDATE sources SET messages = messages + ?, rejected = rejected + ?, "
                "last_error = coalesce(?, last_error) WHERE name = ?",
                (messages, rejected, last_error and as_text(last_error), name),
            )

    def delete(self, name: str) -> bool:
        with self._database.writing(frees_room=True) as db:
            return bool(db.execute("DELETE FROM sources WHERE name = ?", (name,)).rowcount)

    def get(self, name: str) -> Source | None:
        with self._database.reading() as db:
            row = db.execute("SELECT * FROM sources WHERE name = ?", (as_text(name),)).fetchone()
        return Source(*row) if row else None

    def listing(self, after: str = "", limit: int | None = None) -> list[Source]:
        query = "SELECT * FROM sources WHERE name > ? ORDER BY name LIMIT ?"
        with self._database.reading() as db:
            rows = db.execute(query, (as_text(after), limit or 2**62)).fetchall()
        return [Source(*row) for row in rows]
