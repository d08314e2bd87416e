"""The stored sources: each one's config, and what it has counted."""

from typing import NamedTuple

from service.store.connection import Database, as_text, in_groups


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
            # First, as a source that outlives an interruption can be deleted again.
            db.execute("DELETE FROM source_names WHERE source = ?", (name,))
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

    def claim(self, source: str, owners: dict[str, str]) -> dict[str, str]:
        """Give each free name to its owner. Returns the owner that each of the names now has."""
        standing: dict[str, str] = {}
        with self._database.writing() as db:
            # In order of name, so that two replicas' claims cannot deadlock.
            for values, given in in_groups([(n, source, owners[n]) for n in sorted(owners)]):
                db.execute(
                    f"INSERT INTO source_names VALUES {values} ON CONFLICT DO NOTHING", given
                )
            for values, given in in_groups([(name,) for name in owners]):
                query = f"SELECT name, owner FROM source_names WHERE name IN (VALUES {values})"
                standing.update(db.execute(query, given).fetchall())
        return standing

    def names(self, source: str) -> dict[str, str]:
        """The name that each of a source's owners has claimed."""
        query = "SELECT owner, name FROM source_names WHERE source = ?"
        with self._database.reading() as db:
            return dict(db.execute(query, (source,)).fetchall())

    def sessions(self, source: str) -> int:
        """How many of those names are sessions."""
        query = "SELECT count(*) FROM source_names JOIN sessions USING (name) WHERE source = ?"
        with self._database.reading() as db:
            return int(db.execute(query, (source,)).fetchone()[0])
