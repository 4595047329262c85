"""Paimon's global indexes spare reading. test_fixtures.py compares these tables with Java's rows."""

import pytest

from support.session import Session

CONDITIONS = [f"tag = {n}" for n in range(-51, 52)] + [f"small BETWEEN {n} AND {n + 3}" for n in range(-80, 80, 3)]
CONDITIONS += [f"name IN ('name {n}', 'name {n}0')" for n in range(91)] + ["name < 'name 1'", "name >= 'name 9'"]


def attach_and_compare(db: Session, table: str) -> None:
    db.attach("global_indexes", table)
    db.execute(f"CREATE TABLE heap AS TABLE {table}")
    for condition in CONDITIONS:
        query = f"SELECT array_agg(id ORDER BY id) FROM {{}} WHERE {condition}"
        assert db.value(query.format(table)) == db.value(query.format("heap")), condition


@pytest.mark.parametrize("table", ["btree", "bitmap"])
def test_an_index_serves_the_files_that_are_as_it_saw_them(db: Session, table: str) -> None:
    attach_and_compare(db, table)

    # Of three ranges of rows, the last came after the indexes, and the first has had its tags changed since.
    for condition, hits in (("small = 2", 2), ("name = 'name 13'", 2), ("tag = 8", 1), ("small > -70", 0)):
        assert db.scan(f"SELECT id FROM {table} WHERE {condition}")["Global Index Hits"] == hits, condition
    assert db.scan(f"SELECT id FROM {table} WHERE name = 'name 5x'")["Files Read"] == 1


@pytest.mark.parametrize("table", ["keyed_btree", "keyed_bitmap"])
def test_a_key_tables_index_serves_the_files_that_it_names(db: Session, table: str) -> None:
    attach_and_compare(db, table)

    # Only files that a compaction wrote are indexed: one in the first bucket, and two that share an index in the second.
    for condition in ("small = 2", "name = 'name 13'", "tag = 8"):
        assert db.scan(f"SELECT id FROM {table} WHERE {condition}")["Global Index Hits"] == 3, condition
    present, absent = (db.scan(f"SELECT id FROM {table} WHERE name = 'name {n}'")["Files Read"] for n in ("5", "5x"))
    assert absent == present - 3
