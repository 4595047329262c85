"""Files with oddities that today's writers do not make, and tables around them, all without a JVM."""

import json
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.synthetic import ENTRY, LISTED, avro, encode

NO_FIELDS = struct.pack(">i8x", 0)
ORC_LONG, ORC_TIMESTAMP, ORC_STRUCT, ORC_INSTANT = 4, 9, 12, 18
SECONDS_AT_2015 = 1420070400


def write_table(folder: Path, columns: dict[str, Any], name: str, content: bytes, rows: int, **options: str) -> None:
    """An append table of one data file, of which its manifest knows no statistics."""
    fields = [{"id": number, "name": column, "type": type_} for number, (column, type_) in enumerate(columns.items())]
    schema = {"version": 3, "id": 0, "fields": fields, "partitionKeys": [], "primaryKeys": [], "options": options}
    unbounded = struct.pack(">i", len(fields)) + b"\0" + b"\xff" * ((len(fields) + 71) // 64 * 8 - 1)
    unbounded += bytes(8 * len(fields))
    manifest = avro(ENTRY, [encode(0, NO_FIELDS, 0, -1, name, len(content), rows, 0, 0, 0, 0, unbounded, unbounded)])
    lists = {"baseManifestList": "base", "deltaManifestList": "delta"}
    files = {
        "schema/schema-0": json.dumps(schema).encode(),
        f"bucket-0/{name}": content,
        "manifest/manifest": manifest,
        "manifest/base": avro(LISTED, []),
        "manifest/delta": avro(LISTED, [encode("manifest", len(manifest), 1, 0, NO_FIELDS, NO_FIELDS)]),
        "snapshot/snapshot-1": json.dumps({"id": 1, "schemaId": 0, "timeMillis": 1, **lists}).encode(),
    }
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)


def varint(number: int) -> bytes:
    """Avro's encoding is this one of the number's zigzag."""
    return encode(number >> 1 ^ -(number & 1))


def protobuf(*fields: tuple[int, int | str | bytes]) -> bytes:
    out = b""
    for number, value in fields:
        if isinstance(value, int):
            out += varint(number << 3) + varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            out += varint(number << 3 | 2) + varint(len(data)) + data
    return out


@dataclass
class OrcColumn:
    """Of up to 128 numbers, or whole seconds since 1970."""

    kind: int
    values: Sequence[int]
    bloom: bytes = b""

    def streams(self) -> dict[int, bytes]:
        """By their kind, with the indexes first."""
        is_time = self.kind in (ORC_TIMESTAMP, ORC_INSTANT)
        literals = bytes([256 - len(self.values)])
        streams = {6: protobuf((1, protobuf((2, b""))))}
        if self.bloom:
            streams[7] = protobuf((1, protobuf((1, 4), (2, self.bloom))))
        streams[1] = literals + encode(*(value - is_time * SECONDS_AT_2015 for value in self.values))
        return streams | ({5: literals + bytes(len(self.values))} if is_time else {})


def orc(
    columns: dict[str, OrcColumn], *, version: int = 9, writer: int = 0, zone: str = "", magic: bool = True
) -> bytes:
    """One stripe, not compressed."""
    rows = len(next(iter(columns.values())).values)
    streams = [
        (kind, n, data) for n, column in enumerate(columns.values(), 1) for kind, data in column.streams().items()
    ]
    streams.sort(key=lambda stream: stream[0] < 6)
    body = b"".join(data for _, _, data in streams)
    indexes = sum(len(data) for kind, _, data in streams if kind >= 6)
    listed = [(1, protobuf((1, kind), (2, n), (3, len(data)))) for kind, n, data in streams]
    layout = protobuf(*listed, *[(2, protobuf((1, 0)))] * (len(columns) + 1), (3, zone))
    stripe = protobuf((1, 3), (2, indexes), (3, len(body) - indexes), (4, len(layout)), (5, rows))
    root = protobuf((1, ORC_STRUCT), (2, bytes(range(1, len(columns) + 1))), *((3, name) for name in columns))
    types = [(4, protobuf((1, column.kind))) for column in columns.values()]
    footer = protobuf((3, stripe), (4, root), *types, (6, rows), (8, 10000), (9, writer))
    postscript = protobuf((1, len(footer)), (2, 0), (4, b"\0\x0c"), (6, version), *[(8000, "ORC")] * magic)
    return b"ORC" + body + layout + footer + postscript + bytes([len(postscript)])


class Long(int):
    """Thrift's i64."""


def thrift(value: Any) -> tuple[int, bytes]:
    """The type and the compact encoding of a number, bytes, a list, or a struct given by the ids of its fields."""
    if isinstance(value, int):
        return 6 if isinstance(value, Long) else 5, encode(value)
    if isinstance(value, bytes):
        return 8, varint(len(value)) + value
    if isinstance(value, list):
        items = [thrift(item) for item in value]
        return 9, bytes([len(items) << 4 | items[0][0]]) + b"".join(data for _, data in items)
    fields = {id_: thrift(field) for id_, field in value.items()}
    return 12, b"".join(bytes([type_]) + encode(id_) + data for id_, (type_, data) in fields.items()) + b"\0"


def parquet_page(values: Sequence[int]) -> bytes:
    """A page of plain INT32 values."""
    body = struct.pack(f"<{len(values)}i", *values)
    return thrift({1: 0, 2: len(body), 3: len(body), 5: {1: len(values), 2: 0, 3: 3, 4: 3}})[1] + body


def parquet(pages: bytes, rows: int, *, writer: bytes = b"test", more: Any = None, annotation: Any = None) -> bytes:
    """One INT32 column named v. `more` has fields for its chunk's metadata, and `annotation` for its schema."""
    size = Long(len(pages))
    chunk = {1: 1, 2: [0], 3: [b"v"], 4: 0, 5: Long(rows), 6: size, 7: size, 9: Long(4)} | (more or {})
    group = {1: [{2: Long(4), 3: chunk}], 2: size, 3: Long(rows)}
    schema = [{4: b"schema", 5: 1}, {1: 1, 3: 0, 4: b"v"} | (annotation or {})]
    footer = thrift({1: 1, 2: schema, 3: Long(rows), 4: [group], 6: writer})[1]
    return b"PAR1" + pages + footer + struct.pack("<i", len(footer)) + b"PAR1"
