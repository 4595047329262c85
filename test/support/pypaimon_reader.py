"""pypaimon_reader.py CATALOG-OPTIONS DATABASE: prints the rows that pypaimon reads from each table. All is JSON."""

import json
import sys

from pypaimon import CatalogFactory


def read_all(options: str, database: str) -> dict[str, list[list[object]]]:
    catalog, tables = CatalogFactory.create(json.loads(options)), {}
    for name in catalog.list_tables(database):
        builder = catalog.get_table(f"{database}.{name}").new_read_builder()
        rows = builder.new_read().to_arrow(builder.new_scan().plan().splits())
        tables[name] = [list(row.values()) for row in rows.to_pylist()]
    return tables


if __name__ == "__main__":
    print(json.dumps(read_all(*sys.argv[1:]), default=str))
