"""Mocks of a name node and a data node, after Hadoop's WebHDFS reference, and a proxy that makes either fail."""

from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import unquote, urlencode, urlsplit

from support.store_proxy import Fault, StoreProxy
from support.web import Request, Response, WebServer, json_response

PAGE_SIZE = 5


def thrown(status: int, exception: str, message: str = "") -> Response:
    return json_response({"RemoteException": {"exception": exception, "message": message}}, status)


def file_status(path: Path, name: str) -> dict[str, object]:
    return {"pathSuffix": name, "type": "DIRECTORY" if path.is_dir() else "FILE", "length": path.stat().st_size}


class DataNode(WebServer):
    """Serves a folder as the root of HDFS."""

    def __init__(self, folder: Path, certificate: Path | None = None) -> None:
        super().__init__(certificate)
        self.folder = folder

    def file_of(self, request: Request) -> Path:
        return self.folder / unquote(request.path.partition("/webhdfs/v1/")[2])

    def answer(self, request: Request) -> Response:
        content = self.file_of(request).read_bytes()[int(request.query.get("offset", 0)) :]
        return Response(200, content[: int(request.query.get("length", len(content)))])


class NameNode(DataNode):
    """Redirects a read to the first of `data_nodes` that is not excluded. With none it is an HttpFS gateway."""

    def __init__(self, folder: Path, *data_nodes: str, certificate: Path | None = None) -> None:
        super().__init__(folder, certificate)
        self.data_nodes = data_nodes
        self.refusal: Response | None = None
        self.has_batches = True

    def answer(self, request: Request) -> Response:
        path, operation = self.file_of(request), request.query["op"]
        if self.refusal:
            return self.refusal
        if operation == "LISTSTATUS_BATCH" and not self.has_batches:
            return thrown(400, "IllegalArgumentException", 'Invalid value for webhdfs parameter "op"')
        if not path.exists():
            return thrown(404, "FileNotFoundException", f"File does not exist: {path}")
        if operation == "GETFILESTATUS":
            return json_response({"FileStatus": file_status(path, "")})
        return self.open(request) if operation == "OPEN" else self.list(path, request.query)

    def open(self, request: Request) -> Response:
        offset, size = int(request.query.get("offset", 0)), self.file_of(request).stat().st_size
        if 0 < size <= offset:
            return thrown(403, "IOException", f"Offset={offset} out of the range [0, {size})")
        if not self.data_nodes:
            return super().answer(request)
        excluded = request.query.get("excludedatanodes", "").split(",")
        query = urlencode({name: value for name, value in request.query.items() if name != "excludedatanodes"})
        for node in self.data_nodes:
            if urlsplit(node).hostname not in excluded:
                return Response(307, headers={"Location": f"{node}{request.path}?{query}"})
        return thrown(403, "IOException", "No active nodes contain this block")

    def list(self, folder: Path, query: dict[str, str]) -> Response:
        names = sorted(path.name for path in folder.iterdir() if path.name > query.get("startAfter", ""))
        page = names if query["op"] == "LISTSTATUS" else names[:PAGE_SIZE]
        listing = {"FileStatuses": {"FileStatus": [file_status(folder / name, name) for name in page]}}
        batch = {"DirectoryListing": {"partialListing": listing, "remainingEntries": len(names) - len(page)}}
        return json_response(listing if query["op"] == "LISTSTATUS" else batch)


class HdfsProxy(StoreProxy):
    """Stands before a name node, and before the data nodes that it redirects to."""

    def forward(self, request: Request, fault: Fault) -> Response:
        target, _, port = request.target.partition("&upstream=")
        upstream = HTTPConnection("127.0.0.1", int(port or self.upstream_port))
        try:
            upstream.request("GET", target)
            reply = upstream.getresponse()
            response = Response(reply.status, reply.read())
        finally:
            upstream.close()
        if reply.status == 307:
            place = urlsplit(reply.headers["Location"])
            response.headers["Location"] = f"{self.url}{place.path}?{place.query}&upstream={place.port}"
        return response
