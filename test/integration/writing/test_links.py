"""Symbolic links, which anyone who writes to a local warehouse can put there."""

import pytest

from support.writing import create, series

REFUSAL = "a symbolic link leads outside the warehouse"


def move_behind_link(path, target):
    path.rename(target)
    path.symlink_to(target)


@pytest.mark.parametrize("pattern", ["*.db", "*.db/t/snapshot", "*.db/t/schema/schema-0", "*.db/t/bucket-0/*"])
def test_a_link_is_followed_only_to_a_listed_place(db, cold, pattern):
    create(db)
    db.execute(f"INSERT INTO t {series(1, 3)}")
    move_behind_link(next(cold.glob(pattern)), outside := cold.with_name(f"{cold.name}2"))
    db.execute("SELECT paimon_cache_reset()")
    refusal = db.error("TABLE t")
    assert (refusal.sqlstate, REFUSAL in refusal.message_primary) == ("42501", True)
    db.execute(f"ALTER SERVER cold OPTIONS (external_locations '{outside}')")
    assert len(db.rows("TABLE t")) == 3


def test_a_location_in_the_warehouse_is_no_listed_place(db, cold):
    create(db)
    db.execute(f"INSERT INTO t {series(1, 3)}")
    db.execute(f"CREATE FOREIGN TABLE located (k int) SERVER cold OPTIONS (location '{cold}/made.db/t')")
    move_behind_link(cold / "made.db/t", outside := cold.with_name("outside"))
    assert REFUSAL in db.error("TABLE located").message_primary
    (link := cold.with_name("link")).symlink_to(outside)
    db.execute(f"ALTER FOREIGN TABLE located OPTIONS (SET location '{link}')")
    assert len(db.rows("TABLE located")) == 3


def test_what_lies_behind_a_link_is_not_cached_for_other_servers(db, cold):
    create(db)
    db.execute(f"INSERT INTO t {series(1, 3)}")
    move_behind_link(cold / "made.db/t/bucket-0", outside := cold.with_name("outside"))
    db.execute(f"ALTER SERVER cold OPTIONS (external_locations '{outside}')")
    assert [len(db.rows("TABLE t")) for _ in range(3)] == [3] * 3
    db.execute("ALTER SERVER cold OPTIONS (DROP external_locations)")
    assert REFUSAL in db.error("TABLE t").message_primary


def test_links_to_the_warehouse_and_within_it_are_followed(db, cold):
    (link := cold.with_name("link")).symlink_to(cold)
    db.execute(f"ALTER SERVER cold OPTIONS (SET warehouse '{link}')")
    create(db)
    db.execute(f"INSERT INTO t {series(1, 3)}")
    move_behind_link(next(cold.glob("*.db/t/bucket-0")), cold / "moved")
    db.execute(f"INSERT INTO t {series(4, 5)}")
    assert len(db.rows("TABLE t")) == 5


def test_nothing_outside_is_written_or_removed(db, cold):
    create(db)
    db.execute(f"INSERT INTO t {series(1, 3)}")
    db.execute("TRUNCATE t")
    move_behind_link(next(cold.glob("*.db/t/bucket-0")), outside := cold.with_name("outside"))
    files = list(outside.iterdir())
    assert REFUSAL in db.error(f"INSERT INTO t {series(4, 5)}").message_primary
    assert REFUSAL in db.error("SELECT paimon_expire_snapshots('t', 1, clock_timestamp())").message_primary
    assert list(outside.iterdir()) == files != []
