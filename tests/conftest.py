import os
import shutil

import pytest
from small import EVENTS, ITEMS, SMALL

import glsm

pytest_plugins = ["neo4j_server", "browser"]

# No test may reach the workspace or the server of whoever runs the suite.
for name in [name for name in os.environ if name.startswith("NEO4J_") or name in ("GLSM_WORKSPACE", "GLSM_GRAPH")]:
    del os.environ[name]
os.environ.pop("GLSM_API_KEY", None)
# Ray reads this when it is imported, and then keeps to the loopback address.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
# Threads that spin while they wait make training many times slower on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.fixture(scope="session")
def food_files():
    return EVENTS, ITEMS


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """An engine on the example log, with a model. Tests must not change it."""
    with glsm.Engine(tmp_path_factory.mktemp("trained") / "workspace") as engine:
        engine.remember(SMALL)
        engine.ingest(EVENTS, items=ITEMS)
        engine.train()
        yield engine


@pytest.fixture
def trained_copy(trained, tmp_path):
    """A copy of `trained` that a test may change."""
    with glsm.Engine(shutil.copytree(trained.path, tmp_path / "copy")) as engine:
        yield engine


@pytest.fixture
def run(capsys):
    """Run the command line in this process: `run("status", "--json")` gives the exit code, stdout and stderr."""
    from glsm.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return stopped.value.code or 0, *capsys.readouterr()

    return run
