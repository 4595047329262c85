"""A mock of Paimon's REST catalog, written from its OpenAPI specification, that serves a warehouse's folders."""

import json
import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote_plus

from support.cluster import SERVER_USER
from support.signatures import Key, signed_by_dlf_key, signed_by_openapi_key
from support.web import Request, Response, WebServer, json_response

NAME, PREFIX, REGION, PAGE_SIZE = "main_lake", "tenant 7", "cn-hangzhou", 2
BEARER_TOKEN = "the-bearer-token"
DLF_KEY = Key("DLFKEYID", "dlf/secret+key", "dlf+security/token")


def error(status: int, message: str, resource_type: str | None = None, name: str | None = None) -> Response:
    return json_response(
        {"code": status, "message": message, "resourceType": resource_type, "resourceName": name}, status
    )


def newest(folder: Path, prefix: str, at_most: int | None = None) -> dict[str, Any] | None:
    ids = [int(path.name.removeprefix(prefix)) for path in folder.glob(f"{prefix}*")]
    ids = [id_ for id_ in ids if at_most is None or id_ <= at_most]
    return json.loads((folder / f"{prefix}{max(ids)}").read_text()) if ids else None


class RestCatalog(WebServer):
    """Knows the tables of `folder`, and says that they lie below `location`."""

    def __init__(self, folder: Path, location: str) -> None:
        super().__init__()
        self.folder, self.location, self.name = folder, location, NAME
        self.latest: int | None = None  # the catalog's newest snapshot, where the folder has later ones
        self.table_options: dict[str, str] = {}
        self.settings: dict[str, str] = {}
        self.is_external = False
        self.lend: Callable[[], dict[str, str]] | None = None
        self.token_seconds = 3600.0
        self.lock = threading.Lock()  # held while a change is made
        self.intercept: Callable[[Request], Response | None] = lambda _: None

    @staticmethod
    def is_authorized(request: Request) -> bool:
        return (
            request.headers["Authorization"] == f"Bearer {BEARER_TOKEN}"
            or signed_by_dlf_key(request, DLF_KEY, REGION)
            or signed_by_openapi_key(request, DLF_KEY)
        )

    def config(self, request: Request) -> Response:
        if request.query.get("warehouse") != self.name:
            return error(404, "There is no such warehouse")
        defaults = {"prefix": "overridden", "header.X-Tenant": "7"} | self.settings
        overrides = {"prefix": PREFIX, "data-token.enabled": "true" if self.lend else "false"}
        return json_response({"defaults": defaults, "overrides": overrides})

    @staticmethod
    def page(request: Request, member: str, names: list[str]) -> Response:
        rest = sorted(name for name in names if f"after={name}/" > request.query.get("pageToken", ""))
        token = f"after={rest[PAGE_SIZE - 1]}/" if len(rest) > PAGE_SIZE else None
        return json_response({member: rest[:PAGE_SIZE], "nextPageToken": token})

    def table(self, database: str, name: str, part: list[str]) -> Response:
        table, _, branch = name.partition("$branch_")
        folder = self.folder / f"{database}.db" / table / (f"branch/branch-{branch}" if branch else "")
        schema = newest(folder / "schema", "schema-")
        if schema is None:
            return error(404, "There is no such table", "TABLE", name)
        if part == ["token"] and self.lend:
            return json_response(
                {"token": self.lend(), "expiresAtMillis": int((time.time() + self.token_seconds) * 1000)}
            )
        if part == ["snapshot"]:
            if (snapshot := newest(folder / "snapshot", "snapshot-", self.latest)) is None:
                return error(404, "There is no snapshot", "SNAPSHOT", name)
            totals = {"recordCount": 0, "fileSizeInBytes": 0, "fileCount": 0, "lastFileCreationTime": 0}
            return json_response({"snapshot": {"snapshot": snapshot} | totals})
        if part:
            return error(501, "Not implemented")
        definition = {member: schema.get(member) for member in ("fields", "partitionKeys", "primaryKeys", "comment")}
        return json_response(
            {
                "id": f"{database}.{table}",
                "database": database,
                "name": name,
                "path": f"{self.location}/{database}.db/{table}",
                "isExternal": self.is_external,
                "schemaId": schema["id"],
                "schema": definition | {"options": schema["options"] | self.table_options},
            }
        )

    def store(self, path: Path, document: dict[str, Any] | None = None) -> None:
        """Makes a file, or else a folder. The database server must be able to write beside it."""
        if not path.parent.exists():
            self.store(path.parent)
        if document is None:
            path.mkdir()
        else:
            path.with_name(".new").write_text(json.dumps(document))
            path.with_name(".new").rename(path)
        if SERVER_USER:
            shutil.chown(path, SERVER_USER)

    def store_schema(self, folder: Path, schema: dict[str, Any], id_: int) -> Response:
        highest = max(field["id"] for field in schema["fields"])
        details = {"version": 3, "id": id_, "highestFieldId": highest, "timeMillis": int(time.time() * 1000)}
        self.store(folder / f"schema/schema-{id_}", schema | details)
        return json_response({})

    def commit(self, folder: Path, table_id: str, body: dict[str, Any]) -> Response:
        latest = newest(folder / "snapshot", "snapshot-") or {"id": 0, "uuid": None}
        if body["tableId"] != table_id:
            return error(404, "The table has another id", "TABLE", table_id)
        follows = (body["snapshot"]["id"], body["baseSnapshotUuid"]) == (latest["id"] + 1, latest["uuid"])
        if follows:
            self.store(folder / f"snapshot/snapshot-{latest['id'] + 1}", body["snapshot"])
        return json_response({"success": follows})

    def change(self, database: str, below: list[str], body: dict[str, Any]) -> Response:
        """Creates a table, adds columns to one, or commits to one."""
        name = below[1] if below[1:] else body["identifier"]["object"]
        folder = self.folder / f"{database}.db" / name
        schema = newest(folder / "schema", "schema-")
        if below == ["tables"]:
            return error(409, "It exists", "TABLE", name) if schema else self.store_schema(folder, body["schema"], 0)
        if schema is None:
            return error(404, "There is no such table", "TABLE", name)
        if below[2:] == ["commit"]:
            return self.commit(folder, f"{database}.{name}", body)
        for id_, added in enumerate(body["changes"], schema["highestFieldId"] + 1):
            schema["fields"].append({"id": id_, "name": added["fieldNames"][0], "type": added["dataType"]})
        return self.store_schema(folder, schema, schema["id"] + 1)

    def answer(self, request: Request) -> Response:
        if not self.is_authorized(request):
            return error(401, f"Not authorized by {request.headers['Authorization']}")
        return self.intercept(request) or self.route(request)

    def route(self, request: Request) -> Response:
        segments = [unquote_plus(segment) for segment in request.path.split("/")[1:]]
        if segments == ["v1", "config"]:
            return self.config(request)
        if segments[:3] != ["v1", PREFIX, "databases"] or request.headers["X-Tenant"] != "7":
            return error(400, "The request ignores the configuration")
        if len(segments) == 3 and request.method == "POST":
            self.store(self.folder / f"{json.loads(request.body)['name']}.db")
            return json_response({})
        if len(segments) == 3:
            return self.page(request, "databases", [path.stem for path in self.folder.glob("*.db")])
        database, below = segments[3], segments[4:]
        if not (self.folder / f"{database}.db").is_dir():
            return error(404, "There is no such database", "DATABASE", database)
        if request.method == "POST":
            with self.lock:
                return self.change(database, below, json.loads(request.body))
        if below == ["tables"]:
            return self.page(request, "tables", [path.name for path in (self.folder / f"{database}.db").iterdir()])
        return self.table(database, below[1], below[2:]) if below else error(501, "Not implemented")
