"""A mock of the Hive metastore, after hive_metastore.thrift, in Thrift's binary protocol."""

import contextlib
import socket
import struct
import threading
from io import BufferedIOBase
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import Any, Self

BOOL, I32, STRING, STRUCT, MAP, LIST = 2, 8, 11, 12, 13, 15
REPLY, EXCEPTION = 0x80010002, 0x80010003
PAIMON = "org.apache.paimon.hive.mapred.Paimon"

# A struct is a dict by field id, and a map is a tuple of pairs.
Struct = dict[int, Any]
TYPES = {bool: BOOL, int: I32, str: STRING, dict: STRUCT, tuple: MAP, list: LIST}


def encode(value: Any) -> bytes:
    match value:
        case bool():
            return bytes([value])
        case int():
            return struct.pack(">I", value)
        case str():
            return encode(len(value.encode())) + value.encode()
        case dict():
            return b"".join(struct.pack(">bh", TYPES[type(v)], k) + encode(v) for k, v in value.items()) + b"\0"
        case tuple():
            return bytes([STRING, STRING]) + encode(len(value)) + b"".join(encode(k) + encode(v) for k, v in value)
        case _:
            element = TYPES[type(value[0])] if value else STRING
            return bytes([element]) + encode(len(value)) + b"".join(map(encode, value))


def decode(stream: BufferedIOBase, kind: int) -> Any:
    def take(form: str) -> Any:
        return struct.unpack(form, stream.read(struct.calcsize(form)))[0]

    if kind == I32:
        return take(">I")
    if kind == STRING:
        return stream.read(take(">I")).decode()
    if kind == LIST:
        element = take("b")
        return [decode(stream, element) for _ in range(take(">I"))]
    fields = {}
    while field_kind := take("b"):
        number = take(">h")
        fields[number] = decode(stream, field_kind)
    return fields


def hive_table(name: str, location: object, form: str = PAIMON, **parameters: str) -> Struct:
    columns = [{1: "k", 2: "int"}]
    storage = {1: columns, 2: str(location), 3: f"{form}InputFormat", 4: f"{form}OutputFormat", 5: False, 10: ()}
    return {1: name, 4: 1700000000, 7: storage, 9: (("table_type", "X"), *parameters.items())}


class Handler(StreamRequestHandler):
    server: "Metastore"

    def handle(self) -> None:
        self.server.sockets.append(self.connection)
        with contextlib.suppress(struct.error, OSError):
            while True:
                _, method, number, arguments = (decode(self.rfile, kind) for kind in (I32, STRING, I32, STRUCT))
                self.server.calls.append((method, arguments))
                if self.server.raw_reply is not None:
                    self.wfile.write(self.server.raw_reply)
                    continue
                result = self.server.answer(method, arguments)
                kind, body = (REPLY, result) if result else (EXCEPTION, {1: f"Invalid method name: {method}", 2: 1})
                self.wfile.write(encode(kind) + encode(method) + encode(number) + encode(body))


class Metastore(ThreadingTCPServer):
    """Runs within a `with` block. `is_old` gives the methods of Hive 2.2, and otherwise it has those of 4.0.1."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.uri = f"thrift://127.0.0.1:{self.server_address[1]}"
        self.databases: dict[str, list[Struct]] = {}
        self.is_old = False
        self.raw_reply: bytes | None = None
        self.complaint: str | None = None
        self.calls: list[tuple[str, Struct]] = []
        self.sockets: list[socket.socket] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.hang_up()
        self.server_close()

    def hang_up(self) -> None:
        for connection in self.sockets:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def answer(self, method: str, arguments: Struct) -> Struct | None:
        if self.complaint:
            return {1: {1: self.complaint}}
        if method.startswith("get_table") and method.endswith("_req") == self.is_old:
            return None
        if method.endswith("_req"):
            result = self.look_up(method.removesuffix("_req"), arguments[1])
            return {0: {1: result[0]}} if 0 in result else result
        return self.look_up(method, arguments)

    def look_up(self, method: str, arguments: Struct) -> Struct:
        if method in ("get_all_databases", "set_ugi"):
            return {0: list(self.databases)}
        tables = {table[1]: table for table in self.databases.get(arguments[1].lower(), [])}
        if method == "get_all_tables":
            return {0: list(tables)}
        if method == "get_table_objects_by_name":
            return {0: [tables[name] for name in arguments[2]]}
        return {0: tables[arguments[2].lower()]} if arguments[2].lower() in tables else {2: {1: "table not found"}}
