"""The real HDFS, HttpFS, Hive metastore and KDC on loopback, and Java Paimon writing through a catalog."""

import functools
import getpass
import json
import os
import socket
import subprocess
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from support.cluster import free_port
from support.fixtures import ROOT, work

HERE = Path(__file__).parent
REALM = "PAIMON.TEST"
STARTUP_SECONDS = 300
JAVA_OPTIONS = [
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "--add-opens=java.base/java.net=ALL-UNNAMED",
    "--add-opens=java.security.jgss/sun.security.krb5=ALL-UNNAMED",
]
JAVA = ["java", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]

Settings = dict[str, Any]


@functools.cache
def class_path(profile: str) -> str:
    """That of a profile of pom.xml, which is downloaded on first use."""
    pom = HERE / "pom.xml"
    file = work() / f"classpath-{profile}-{zlib.crc32(pom.read_bytes())}"
    if not file.exists():
        goal = ["dependency:build-classpath", f"-Dmdep.outputFile={file}"]
        subprocess.run(["mvn", "-B", "-q", "-f", pom, "-P", profile, *goal], check=True)
    return file.read_text()


@dataclass
class Site:
    """A folder for the services of one installation, with the settings and the environment that they share."""

    folder: Path
    settings: Settings = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    java_options: list[str] = field(default_factory=JAVA_OPTIONS.copy)

    def configure(self, settings: Settings) -> Path:
        """Makes a working folder whose Hadoop and Hive files have the site's settings, and these."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        properties = "".join(
            f"<property><name>{name}</name><value>{escape(str(value))}</value></property>"
            for name, value in (self.settings | settings).items()
        )
        for name in ("core", "hdfs", "httpfs", "hive", "metastore"):
            (folder / f"{name}-site.xml").write_text(f"<configuration>{properties}</configuration>")
        return folder

    @contextmanager
    def run(self, folder: Path, command: list[Any], *properties: str, **variables: str) -> Iterator["Program"]:
        options = " ".join([*self.java_options, *(f"-D{pair}" for pair in properties)])
        environment = os.environ | self.environment | variables | {"JAVA_TOOL_OPTIONS": options, "LC_ALL": "C.UTF-8"}
        pipes: Settings = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(command, cwd=folder, env=environment, stderr=log, **pipes) as process,
        ):
            try:
                yield Program(process, folder / "log")
            finally:
                process.kill()


@dataclass
class Program:
    process: "subprocess.Popen[str]"
    log: Path

    def ask(self, line: str | None) -> str:
        assert self.process.stdin and self.process.stdout
        if line is not None:
            print(line, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline().strip()
        assert answer, self.log.read_text()[-5000:]
        return answer

    def await_port(self, port: int) -> None:
        deadline = time.monotonic() + STARTUP_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                socket.create_connection(("127.0.0.1", port)).close()
            except OSError:
                time.sleep(0.2)
            else:
                return
        raise RuntimeError(self.log.read_text()[-5000:])


@contextmanager
def new_site() -> Iterator[Site]:
    with tempfile.TemporaryDirectory(prefix="paimon_fdw-hadoop-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "loopback.so", HERE / "loopback.c"], check=True)
        yield Site(folder, environment={"LD_PRELOAD": str(folder / "loopback.so")})


@contextmanager
def kdc(site: Site) -> Iterator[None]:
    """Secures the site. Its services' keys are in services.keytab, and those of alice and bob in their own."""
    port, keytab = free_port(), site.folder / "services.keytab"
    (site.folder / "krb5.conf").write_text(f"""
[libdefaults]
default_realm = {REALM}
dns_canonicalize_hostname = false
dns_lookup_kdc = false
qualify_shortname = ""
udp_preference_limit = 1
[realms]
{REALM} = {{
    kdc = 127.0.0.1:{port}
    kdc_listen = 127.0.0.1:{port}
    kdc_tcp_listen = 127.0.0.1:{port}
    database_name = {site.folder}/principals
    key_stash_file = {site.folder}/stash
}}
""")
    site.environment |= dict.fromkeys(["KRB5_CONFIG", "KRB5_KDC_PROFILE"], str(site.folder / "krb5.conf"))
    site.environment["KRB5CCNAME"] = str(site.folder / "alice.ticket")
    site.java_options.append(f"-Djava.security.krb5.conf={site.folder}/krb5.conf")
    call = functools.partial(subprocess.run, env=os.environ | site.environment, check=True, capture_output=True)
    call(["/usr/sbin/kdb5_util", "create", "-s", "-P", "master"])
    keytabs = {f"{service}/localhost": keytab for service in ("hdfs", "hive", "HTTP")}
    for name, file in (keytabs | {user: site.folder / f"{user}.keytab" for user in ("alice", "bob")}).items():
        call(["/usr/sbin/kadmin.local", "addprinc", "-randkey", name])
        call(["/usr/sbin/kadmin.local", "ktadd", "-k", file, name])
        file.chmod(0o644)
    site.settings |= {
        "hadoop.security.authentication": "kerberos",
        "hadoop.rpc.protection": "authentication",
        "hadoop.http.authentication.type": "kerberos",
        "hadoop.http.filter.initializers": "org.apache.hadoop.security.AuthenticationFilterInitializer",
        "hadoop.http.authentication.kerberos.principal": f"HTTP/localhost@{REALM}",
        "hadoop.http.authentication.kerberos.keytab": keytab,
        "dfs.web.authentication.kerberos.principal": f"HTTP/localhost@{REALM}",
        "dfs.web.authentication.kerberos.keytab": keytab,
        "dfs.block.access.token.enable": "true",
        "dfs.data.transfer.protection": "authentication",
        "ignore.secure.ports.for.testing": "true",
        "hive.metastore.sasl.enabled": "true",
        "hive.metastore.kerberos.principal": f"hive/localhost@{REALM}",
        "hive.metastore.kerberos.keytab.file": keytab,
    }
    for side, service in (("authentication", "HTTP"), ("hadoop.authentication", "hive")):
        site.settings[f"httpfs.{side}.type"] = "kerberos"
        site.settings[f"httpfs.{side}.kerberos.principal"] = f"{service}/localhost@{REALM}"
        site.settings[f"httpfs.{side}.kerberos.keytab"] = keytab
    for node in ("namenode", "datanode"):
        site.settings[f"dfs.{node}.kerberos.principal"] = f"hdfs/localhost@{REALM}"
        site.settings[f"dfs.{node}.keytab.file"] = keytab
    with site.run(site.configure({}), ["/usr/sbin/krb5kdc", "-n"]) as program:
        program.await_port(port)
        call(["kinit", "-k", "-t", site.folder / "alice.keytab", "alice"])
        (site.folder / "alice.ticket").chmod(0o644)
        yield


@dataclass
class Hdfs:
    program: Program
    rpc_ports: list[int]
    http_ports: list[int]

    @property
    def namenodes(self) -> str:
        return ", ".join(f"http://localhost:{port}" for port in self.http_ports)

    def command(self, *words: object) -> str:
        return self.program.ask("\t".join(map(str, words)))


@contextmanager
def hdfs(site: Site) -> Iterator[Hdfs]:
    """The name service hdfs://lake. Its blocks and the pages of its listings are small, so that there are several."""
    settings = {"dfs.blocksize": 65536, "dfs.namenode.fs-limits.min-block-size": 0, "dfs.ls.limit": 7}
    quick_to_close = {
        "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 20,
        "dfs.client.block.write.locateFollowingBlock.retries": 12,
    }
    settings_of_proxies = {
        f"hadoop.proxyuser.{user}.{kind}": "*" for user in (getpass.getuser(), "hive") for kind in ("hosts", "users")
    }
    folder = site.configure(settings | settings_of_proxies | {"dfs.replication": 1} | quick_to_close)
    with site.run(folder, [*JAVA, "-cp", f".:{class_path('hdfs')}", HERE / "Hdfs.java", folder / "data"]) as program:
        ports = [int(port) for port in program.ask(None).split()]
        site.settings |= {
            "dfs.nameservices": "lake",
            "dfs.ha.namenodes.lake": "a,b",
            "dfs.namenode.rpc-address.lake.a": f"localhost:{ports[0]}",
            "dfs.namenode.rpc-address.lake.b": f"localhost:{ports[2]}",
            "dfs.client.failover.proxy.provider.lake": "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
        }
        yield Hdfs(program, ports[0::2], ports[1::2])


@contextmanager
def httpfs(site: Site) -> Iterator[str]:
    """Yields the address of a gateway to the site's HDFS."""
    port = free_port()
    folder = site.configure({"fs.defaultFS": "hdfs://lake", "httpfs.http.port": port})
    (folder / "httpfs-signature.secret").write_text("secret")
    (folder / "webapps/webhdfs").mkdir(parents=True)
    places = [f"httpfs.{name}.dir={folder}" for name in ("home", "config", "log", "temp")]
    command = [*JAVA, "-cp", f"{class_path('hdfs')}:.", "org.apache.hadoop.fs.http.server.HttpFSServerWebServer"]
    with site.run(folder, command, *places) as program:
        program.await_port(port)
        yield f"http://localhost:{port}"


@contextmanager
def metastore(site: Site, release: int, warehouse: str) -> Iterator[str]:
    """Yields the URI of a Hive metastore on Derby."""
    port = free_port()
    folder = site.configure({
        "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
        "datanucleus.schema.autoCreateAll": "true",
        "hive.metastore.schema.verification": "false",
        "hive.metastore.try.direct.sql": "false",
        "hive.metastore.warehouse.dir": warehouse,
        "metastore.expression.proxy": "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy",
        "metastore.task.threads.always": "org.apache.hadoop.hive.metastore.events.EventCleanerTask",
    })  # fmt: skip
    jars = f".:{class_path('hive')}:{class_path(f'hive{release}')}"
    command = [*JAVA, "-cp", jars, "org.apache.hadoop.hive.metastore.HiveMetaStore", "-p", str(port)]
    with site.run(folder, command) as program:
        program.await_port(port)
        yield f"thrift://localhost:{port}"


class Writer:
    def __init__(self, program: Program) -> None:
        self.program = program

    def run(self, table: str, *steps: Settings) -> None:
        recipe = {"database": "shop", "table": table, "steps": steps, "acknowledge": True}
        assert self.program.ask(json.dumps(recipe)) == "done"

    def create(self, table: str, rows: list[list[Any]], **options: str) -> None:
        """A table of the database shop, with the key k and the string v."""
        fields = [{"name": "k", "type": "INT NOT NULL"}, {"name": "v", "type": "STRING"}]
        self.run(
            table,
            {"op": "create", "fields": fields, "key": ["k"], "partition": [], "options": {"bucket": "1"} | options},
        )
        self.write(table, rows)

    def write(self, table: str, rows: list[list[Any]]) -> None:
        self.run(table, {"op": "write", "rows": [["+I", None, row] for row in rows]})


@contextmanager
def writer(site: Site, profile: str, options: Settings) -> Iterator[Writer]:
    """Java Paimon with these options of its catalog."""
    folder = site.configure({})
    properties = [f"catalog.{name}={value}" for name, value in options.items()]
    command = [ROOT / "test/lake/lake", "write", folder, "/dev/stdin"]
    variables = {"LAKE_CLASSPATH": f"{folder}:{class_path(profile)}", "_JAVA_OPTIONS": "-Xmx768m"}
    with site.run(folder, command, *properties, **variables) as program:
        yield Writer(program)
