import sqlite3
from contextlib import closing

from dslc import cache
from dslc.cache import Cache


def test_objects_are_kept_by_kind_and_subject(tmp_path):
    kept = Cache(tmp_path / "cache")
    kept.save("trees", tmp_path / "a", {1: (2,)})
    assert kept.load("trees", tmp_path / "a") == {1: (2,)}
    assert (
        kept.load("trees", tmp_path / "b") == kept.load("other", tmp_path / "a") == {}
    )


def test_objects_from_another_dslc_are_not_loaded(tmp_path, monkeypatch):
    kept = Cache(tmp_path / "cache")
    kept.save("trees", tmp_path, {1: 2})
    monkeypatch.setattr(cache, "code_digest", lambda: "another")
    assert kept.load("trees", tmp_path) == {}


def test_the_oldest_entries_make_room(tmp_path):
    kept = Cache(tmp_path / "cache")
    kept.write({"old": "1", "recent": "2"})
    with closing(sqlite3.connect(kept.path)) as database, database:
        database.execute("UPDATE results SET rowid = 400000 WHERE key = 'recent'")
    kept.write({"new": "3"})
    assert kept.read(["old", "recent", "new"]) == {"recent": "2", "new": "3"}
