"""Each way to install, from the last commit, ends in the README's first query and the demo's. The builds are not optimized, for speed."""

import json
import os
import re
import shutil
import subprocess

import pytest

from support.cluster import Cluster
from support.demo import run_demo
from support.fixtures import ROOT

PG_CONFIG = "/usr/bin/pg_config"  # the distribution's own, which a Debian package is for
VERSION = re.findall(r"default_version = '(.*)'", (ROOT / "paimon_fdw.control").read_text())[0]


def run(*command, **arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    environment["PG_CONFIG"] = PG_CONFIG
    arguments = {"check": True} | arguments
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, **arguments)


def make(folder, *arguments, **options):
    return run("make", "-s", "-j2", "-C", folder, "COPT=-O0 -g0", "KERNEL_CFLAGS=", *arguments, **options)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", "--quiet", ROOT.as_uri(), folder)
    return folder


@pytest.fixture
def prefix(scratch):
    """A copy of the system's PostgreSQL without the extension, under a root of its own."""
    for option in ("--bindir", "--pkglibdir", "--sharedir"):
        folder = run(PG_CONFIG, option).stdout.strip()
        shutil.copytree(
            folder,
            f"{scratch}{folder}",
            ignore=shutil.ignore_patterns("paimon_fdw*", "bitcode", "man"),
            ignore_dangling_symlinks=True,
        )
    return scratch


def run_first_query(prefix, warehouse):
    script = re.findall(r"```sql\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[0]
    script = re.sub(r"warehouse '[^']*'", f"warehouse '{warehouse}'", script)
    with Cluster(pg_config=f"{prefix}{run(PG_CONFIG, '--bindir').stdout.strip()}/pg_config") as cluster:
        (cluster.folder / "first.sql").write_text(script)
        assert "(3 rows)" in cluster.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", "first.sql")
        cluster.run("psql", "-X", "-c", "CREATE DATABASE demo")
        assert "Paimon Hash Join" in run_demo(cluster, "demo")


def test_clone(clone, prefix, warehouse):
    make(clone, "install", f"DESTDIR={prefix}")
    run_first_query(prefix, warehouse)
    assert run("git", "-C", clone, "status", "--porcelain").stdout == ""


def test_tarball(clone, prefix, warehouse, tmp_path):
    """Its files must equal the clone's, so it can reuse the objects that were compiled there."""
    make(clone, "all", "dist")
    run("tar", "-xf", clone / f"build/paimon_fdw-{VERSION}.tar.gz", "-C", tmp_path)
    unpacked = tmp_path / f"paimon_fdw-{VERSION}"
    assert run("diff", "-rq", "-x", ".git", "-x", "build", clone, unpacked, check=False).stdout == ""
    shutil.copytree(clone / "build", unpacked / "build", ignore=shutil.ignore_patterns("*.so"))
    make(unpacked, "install", f"DESTDIR={prefix}")
    run_first_query(prefix, warehouse)


def test_debian_package(clone, prefix, warehouse):
    make(clone, "deb")
    (package,) = clone.glob(f"build/postgresql-*-paimon-fdw_{VERSION}_*.deb")
    assert re.match(r"postgresql-\d+, .*libzstd1", run("dpkg-deb", "--field", package, "Depends").stdout)
    assert run("apt-get", "install", "--simulate", package).returncode == 0
    run("dpkg-deb", "--extract", package, prefix)
    run_first_query(prefix, warehouse)


def test_missing_library_names_its_package(clone, tmp_path, monkeypatch):
    monkeypatch.setenv("CPATH", str(tmp_path))
    (tmp_path / "jansson.h").write_text("#error not installed\n")
    make(clone, "clean")
    outcome = make(clone, check=False, stderr=subprocess.STDOUT)
    assert outcome.returncode and "apt-get install libjansson-dev\n" in outcome.stdout


def test_missing_server_names_its_package(clone):
    outcome = make(clone, "PG_CONFIG=/nonexistent/pg_config", check=False, stderr=subprocess.STDOUT)
    assert outcome.returncode and "postgresql-server-dev" in outcome.stdout


def test_pgxn_metadata():
    meta = json.loads((ROOT / "META.json").read_text())
    provided = meta["provides"]["paimon_fdw"]
    assert {"name", "version", "abstract", "maintainer", "license", "meta-spec"} <= meta.keys()
    assert meta["version"] == provided["version"] == f"{VERSION}.0"
    assert (ROOT / provided["file"]).exists() and (ROOT / provided["docfile"]).exists()
