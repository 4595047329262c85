"""The copy of the extension that test/faults/faults.c can make fail."""

from support.cluster import Cluster
from support.session import Session

LIBRARY = "$libdir/paimon_fdw_faults"
FUNCTIONS = [
    "fail_at(text, int) RETURNS boolean",
    "pretend_space(bigint) RETURNS void",
    "space_taken() RETURNS bigint",
    "shift_layout_version(int) RETURNS boolean",
]


def install(cluster: Cluster, session: Session) -> None:
    """In place of CREATE EXTENSION. That runs in a session of its own, since it loads the ordinary library."""
    with cluster.connect(session.info.dbname) as other:
        other.execute("CREATE EXTENSION paimon_fdw")
        other.execute(f"UPDATE pg_proc SET probin = '{LIBRARY}' WHERE probin = '$libdir/paimon_fdw'")
    for function in FUNCTIONS:
        session.execute(f"CREATE FUNCTION {function} AS '{LIBRARY}' LANGUAGE C")
