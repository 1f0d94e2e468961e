"""Dealing patches to raters, and taking their ratings."""

import hashlib
import random
import secrets
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from scenegaze.core.errors import InputError
from scenegaze.meaning.patches import IS_CATCH, PATCH_TABLE, read_pictures
from scenegaze.meaning.site.database import connect
from scenegaze.meaning.task import CATCH_LIMIT, DATABASE, read_task

_HOLDING = ("rating", "passed")
_CODE_LETTERS = "ACDEFGHJKLMNPQRTUVWXY34679"  # None that can be taken for another.


class Refusal(Exception):
    """A request that cannot be met. The message is for the rater."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class Visitor(NamedTuple):
    """Who is asking: the id in their link, and a secret that only their browser knows."""

    participant: str
    secret: str

    @property
    def browser(self) -> str:
        return hashlib.sha256(self.secret.encode()).hexdigest()


class Job(NamedTuple):
    id: int
    state: str
    done: int
    total: int
    code: str


class Dealer:
    """Deals a folder's patches so that each gets its number of different, valid raters.

    Every change is on disk before its method returns, and is safe to ask for twice.
    """

    def __init__(self, folder: Path, clock: Callable[[], float] = time.time) -> None:
        patches = read_pictures(folder)
        self.folder, self.task, self._clock = folder.absolute(), read_task(folder), clock
        self._files = patches["file"].to_list()
        self.alone = self._files[0].endswith(".png")  # Whole scenes are JPEGs.
        self._lock = threading.Lock()
        self._db = connect(folder / DATABASE, create=True)
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = FULL")
        rows = patches.select("patch", IS_CATCH).with_row_index().rows()
        with self._transaction():
            stored = self._db.execute("SELECT id, name, catch FROM patches ORDER BY id").fetchall()
            if not stored:
                self._db.executemany("INSERT INTO patches (id, name, catch) VALUES (?, ?, ?)", rows)
        if stored and stored != rows:
            self.close()
            raise InputError(
                f"{folder / PATCH_TABLE} has changed since rating began. Put the earlier one back, "
                "or serve the new patches from a folder of their own."
            )

    def close(self) -> None:
        """Fold the write-ahead log into the database, so that it is one file at rest."""
        with self._lock:
            with suppress(sqlite3.OperationalError):  # Another process is reading it.
                self._db.execute("PRAGMA journal_mode = DELETE")
            self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._lock, self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def resume(self, visitor: Visitor) -> Job | None:
        """The visitor's job, if they have begun one."""
        with self._transaction():
            return self._find(visitor)

    def join(self, visitor: Visitor) -> Job:
        """Deal the visitor a job, unless they have one."""
        with self._transaction():
            return self._find(visitor) or self._deal(visitor)

    def picture(self, visitor: Visitor, position: int) -> Path:
        with self._transaction():
            job = self._own(visitor, position)
            query = "SELECT patch FROM deals WHERE rater = ? AND position = ?"
            (patch,) = self._db.execute(query, (job.id, position)).fetchone()
        return self.folder / self._files[patch]

    def rate(self, visitor: Visitor, position: int, rating: int, response_ms: int | None) -> Job:
        """Record the rating of the next patch. For an earlier patch, the first rating stands."""
        with self._transaction():
            job = self._own(visitor, position)
            if position > job.done:
                raise Refusal(HTTPStatus.CONFLICT, "Patches are rated in order. Reload the page.")
            if position < job.done:
                return job
            self._db.execute(
                "UPDATE deals SET rating = ?, response_ms = ? WHERE rater = ? AND position = ?",
                (rating, response_ms, job.id, position),
            )
            self._db.execute(
                "UPDATE raters SET done = done + 1, seen_s = ? WHERE id = ?",
                (self._clock(), job.id),
            )
            state = "rating" if position + 1 < job.total else self._verdict(job.id)
            self._move(job.id, job.state, state)
            return job._replace(state=state, done=position + 1)

    def _find(self, visitor: Visitor) -> Job | None:
        query = "SELECT browser, id, state, done, total, code FROM raters WHERE participant = ?"
        row = self._db.execute(query, (visitor.participant,)).fetchone()
        if row is None:
            return None
        if row[0] is None:  # The researcher has readmitted them.
            self._db.execute(
                "UPDATE raters SET browser = ? WHERE id = ?", (visitor.browser, row[1])
            )
        elif not secrets.compare_digest(row[0], visitor.browser):
            raise Refusal(
                HTTPStatus.FORBIDDEN,
                "This ID has already started in another browser. Please go on in that browser, "
                "or write to the researcher.",
            )
        return Job(*row[1:])

    def _own(self, visitor: Visitor, position: int) -> Job:
        job = self._find(visitor)
        if job is None or not 0 <= position < job.total:
            raise Refusal(HTTPStatus.NOT_FOUND, "You were not dealt this patch.")
        return job

    def _deal(self, visitor: Visitor) -> Job:
        task, now = self.task, self._clock()
        idle = "SELECT id FROM raters WHERE state = 'rating' AND seen_s < ?"
        for (rater,) in self._db.execute(idle, (now - 60 * task.idle_minutes,)).fetchall():
            self._move(rater, "rating", "left")
        # The least rated come first. The last jobs are filled up, so that all are worth one fee.
        least = "SELECT id, held FROM patches WHERE catch = ? ORDER BY held, random() LIMIT ?"
        hand = self._db.execute(least, (False, task.patches_per_job)).fetchall()
        if hand[0][1] >= task.raters_per_patch:
            raise Refusal(
                HTTPStatus.CONFLICT,
                "All places are taken for now. Please return the task, or try again later.",
            )
        hand += self._db.execute(least, (True, task.catch_per_job)).fetchall()
        random.SystemRandom().shuffle(hand)
        code = task.completion_code or "".join(secrets.choice(_CODE_LETTERS) for _ in range(8))
        (rater,) = self._db.execute(
            "INSERT INTO raters (name, participant, browser, state, total, code, started_s, seen_s)"
            " VALUES (?, ?, ?, 'left', ?, ?, ?, ?) RETURNING id",
            (
                f"r{secrets.token_hex(5)}",
                visitor.participant,
                visitor.browser,
                len(hand),
                code,
                now,
                now,
            ),
        ).fetchone()
        self._db.executemany(
            "INSERT INTO deals (rater, position, patch) VALUES (?, ?, ?)",
            ((rater, position, patch) for position, (patch, _) in enumerate(hand)),
        )
        self._move(rater, "left", "rating")
        return Job(rater, "rating", 0, len(hand), code)

    def _verdict(self, rater: int) -> str:
        (mean,) = self._db.execute(
            "SELECT avg(rating) FROM deals JOIN patches ON id = patch WHERE rater = ? AND catch",
            (rater,),
        ).fetchone()
        return "passed" if mean is None or mean <= CATCH_LIMIT else "failed"

    def _move(self, rater: int, before: str, after: str) -> None:
        """Change a rater's state, and with it whether their patches count as taken care of."""
        if before != after:
            self._db.execute("UPDATE raters SET state = ? WHERE id = ?", (after, rater))
        if change := (after in _HOLDING) - (before in _HOLDING):
            self._db.execute(
                "UPDATE patches SET held = held + ? "
                "WHERE id IN (SELECT patch FROM deals WHERE rater = ?)",
                (change, rater),
            )
