"""A warehouse that the tests of writing reach through an S3 proxy or a REST catalog."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.rest_catalog import BEARER_TOKEN, RestCatalog
from support.seaweed import WRITER_KEYS
from support.session import Session, options_clause
from support.store_proxy import StoreProxy
from support.stores import running_store
from support.web import Request, Response
from support.writing import make_warehouse


@dataclass
class Remote:
    """The warehouse of the server `cold`, behind an S3 proxy or a REST catalog."""

    front: StoreProxy | RestCatalog
    folder: Path
    prefix: str = ""  # on S3

    def declare(self, db: Session) -> None:
        url = self.front.url
        if isinstance(self.front, StoreProxy):
            db.create_server(f"s3://{self.prefix}", "cold", endpoint=url, region="us-east-1", updatable="true")
        else:
            catalog = {"metastore": "rest", "uri": url, "external_locations": self.folder}
            db.create_server(self.front.name, "cold", updatable="true", **catalog)
        mapping = WRITER_KEYS if self.prefix else {"bearer_token": BEARER_TOKEN}
        db.execute(f"CREATE USER MAPPING FOR PUBLIC SERVER cold{options_clause(mapping)}")

    def files(self) -> Path:
        """A folder that holds the warehouse as it is now."""
        if self.prefix:
            shutil.rmtree(self.folder)
            running_store().download(self.prefix, self.folder)
        return self.folder

    def intercept(self, instead: Callable[[Request], Response | None]) -> None:
        if isinstance(self.front, StoreProxy):
            self.front.fault = instead
        else:
            self.front.intercept = instead

    def apply(self, request: Request) -> Response:
        """Does what a request asks, whatever its sender is told."""
        return self.front.forward(request, None) if isinstance(self.front, StoreProxy) else self.front.route(request)


@contextmanager
def remote_warehouse(db: Session, scratch: Path, kind: str) -> Iterator[Remote]:
    """Makes the updatable server `cold`, on "s3" or with a "rest" catalog."""
    folder = make_warehouse(scratch)
    with StoreProxy(running_store().port) if kind == "s3" else RestCatalog(folder, f"file:{folder}") as front:
        remote = Remote(front, folder, f"lake/{scratch.name}" if kind == "s3" else "")
        remote.declare(db)
        yield remote
