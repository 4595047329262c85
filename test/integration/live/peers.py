"""Java Paimon and pypaimon at work on the warehouse of the server `cold`: a folder, S3, or Paimon's REST catalog."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.cluster import SERVER_USER
from support.fixtures import ROOT
from support.seaweed import WRITER_KEYS
from support.session import Session, options_clause
from support.stores import running_store
from support.writing import make_warehouse

LAKE = ROOT / "test/lake/lake"
REST_RELEASE = "2.0.0"  # the newest whose tests are published
REST_NAME, REST_TOKEN = "main", "the-token"


def class_path(release: str, profile: str) -> str:
    return subprocess.check_output([LAKE.with_name("classpath"), release, profile], text=True)


@dataclass
class Peers:
    folder: Path
    catalog: dict[str, str]  # Paimon's options

    def run_java(self, command: str, argument: str | Path, recipes: str = "") -> str:
        properties = " ".join(f"-Dcatalog.{name}={value}" for name, value in self.catalog.items())
        environment = os.environ | {"JAVA_TOOL_OPTIONS": properties, "AWS_EC2_METADATA_DISABLED": "true"}
        if "s3.endpoint" in self.catalog:
            environment["LAKE_CLASSPATH"] = class_path("", "s3")
        arguments = [LAKE, command, self.folder, argument]
        done = subprocess.run(arguments, input=recipes, env=environment, text=True, capture_output=True, check=False)
        assert done.returncode == 0 and "rejected" not in done.stderr and "unreadable" not in done.stderr, done.stderr
        return done.stdout

    def java_writes(self, steps_of_tables: dict[str, list[dict[str, Any]]]) -> None:
        recipes = [{"database": "made", "table": table, "steps": steps} for table, steps in steps_of_tables.items()]
        self.run_java("write", "/dev/stdin", "".join(f"{json.dumps(recipe)}\n" for recipe in recipes))
        if SERVER_USER:
            subprocess.run(["chown", "-R", SERVER_USER, self.folder], check=True)

    def java_reads(self) -> dict[str, Any]:
        """The fields and the rows of each table."""
        out = self.folder.parent / "read"
        shutil.rmtree(out, ignore_errors=True)
        self.run_java("read", out)
        return {path.stem: json.loads(path.read_text())["views"][0] for path in out.glob("made/*.json")}

    def pypaimon_reads(self) -> dict[str, list[list[Any]]]:
        reader = ["test/tools/python", "test/fixtures/requirements.txt", "test/support/pypaimon_reader.py"]
        tables: dict[str, Any] = json.loads(
            subprocess.check_output([*reader, json.dumps(self.catalog), "made"], cwd=ROOT)
        )
        return tables


@contextmanager
def on_local_disk(db: Session, scratch: Path) -> Iterator[Peers]:
    folder = make_warehouse(scratch)
    db.create_server(folder, "cold", updatable="true")
    yield Peers(folder, {"warehouse": str(folder)})


@contextmanager
def on_s3(db: Session, scratch: Path) -> Iterator[Peers]:
    warehouse, endpoint = f"s3://lake/{scratch.name}", running_store().url
    db.create_server(warehouse, "cold", endpoint=endpoint, region="us-east-1", updatable="true")
    db.execute(f"CREATE USER MAPPING FOR PUBLIC SERVER cold{options_clause(WRITER_KEYS)}")
    catalog = {
        "warehouse": warehouse,
        "s3.endpoint": endpoint,
        "s3.region": "us-east-1",
        "s3.endpoint.region": "us-east-1",
        "s3.path.style.access": "true",
        "s3.access-key": WRITER_KEYS["access_key_id"],
        "s3.secret-key": WRITER_KEYS["secret_access_key"],
        "s3.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    }
    yield Peers(make_warehouse(scratch), catalog)


@contextmanager
def through_rest(db: Session, scratch: Path) -> Iterator[Peers]:
    """The catalog makes the tables' folders, in which the database server must be able to write."""
    folder = make_warehouse(scratch)
    java = ["java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", class_path(REST_RELEASE, "rest")]
    command = [*java, str(Path(__file__).with_name("RestServer.java")), str(folder), REST_NAME, REST_TOKEN]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, umask=0) as server:
        assert server.stdout
        uri = server.stdout.readline().strip()
        assert uri, "the REST catalog did not start"
        db.create_server(REST_NAME, "cold", metastore="rest", uri=uri, external_locations=folder, updatable="true")
        db.execute(f"CREATE USER MAPPING FOR PUBLIC SERVER cold OPTIONS (bearer_token '{REST_TOKEN}')")
        identity = {"token.provider": "bear", "token": REST_TOKEN}
        yield Peers(folder, {"metastore": "rest", "uri": uri, "warehouse": REST_NAME} | identity)
