"""The Python package as it is installed: `make test` builds the wheel and installs it first."""

import os

import pytest

# Ray reads these when it is imported. With them it stays on loopback and reports nothing.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import tidegraph  # noqa: E402


@pytest.fixture
def db(tmp_path):
    with tidegraph.connect(tmp_path / "db") as connection:
        yield connection


@pytest.fixture
def forum(db):
    """`db` with the graph g."""
    db.sql(
        "CREATE GRAPH g WITH (resolution = '5 minutes') "
        "AS SELECT * FROM simulated_forum(edges => 3000)"
    )
    return db


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Two Ray nodes on loopback. Gives the folder in which they keep temporary files."""
    import ray
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    scratch = tmp_path_factory.mktemp("nodes")
    cpus = tidegraph._native.threads(None)
    node = {"num_cpus": cpus, "num_gpus": 0, "object_store_memory": 100 << 20}
    node["node_ip_address"] = "127.0.0.1"
    with pytest.MonkeyPatch.context() as patch:
        # Even with the dashboard and usage statistics off, this server asks which cloud it is in.
        patch.setattr(Node, "start_api_server", lambda *arguments, **named: None)
        patch.setenv("RAY_TMPDIR", os.environ.get("TMPDIR", "/tmp"))
        patch.setenv("TMPDIR", str(scratch))
        patch.setenv("RAY_enable_worker_prestart", "0")
        nodes = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        try:
            nodes.add_node(**node)
            ray.init(address=nodes.address, _node_ip_address="127.0.0.1")
        except BaseException:
            nodes.shutdown()
            raise
    yield scratch
    ray.shutdown()
    nodes.shutdown()
