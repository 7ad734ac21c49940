import json
import os
import subprocess
import sys
import sysconfig
import tomllib

import pytest
from small import EVENTS, ROOT, SMALL


def output(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_every_folder_with_code_is_packaged():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    files = output("git", "ls-files", "*__init__.py", cwd=ROOT).split()
    assert sorted(listed) == sorted(".".join(["glsm", *file.split("/")[:-1]]) for file in files)


def test_help_imports_no_heavy_library():
    script = "import sys, glsm.cli.main; print(*{'torch', 'polars', 'numba', 'neo4j'} & set(sys.modules))"
    assert output(sys.executable, "-c", script).strip() == ""


@pytest.mark.slow
def test_installed_from_git_and_from_a_wheel_the_main_job_runs(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-build-isolation"]
    output(*pip, "install", *offline, "--no-compile", "--target", tmp_path / "git", f"git+{ROOT.as_uri()}")
    output("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    output(*pip, "wheel", *offline, "--wheel-dir", tmp_path, tmp_path / "clone")
    output(*pip, "install", "--no-deps", "--no-compile", "--target", tmp_path / "wheel", *tmp_path.glob("*.whl"))

    def files(name):
        return {
            path.relative_to(tmp_path / name): path.read_bytes() for path in (tmp_path / name / "glsm").rglob("*.*")
        }

    # The two hold the same files, so one run speaks for both. Nothing but `glsm` lands in site-packages.
    assert files("git") == files("wheel")
    assert {path.name.split("-")[0] for path in (tmp_path / "wheel").iterdir()} == {"glsm", "bin"}

    # -S leaves out the hook through which the checkout is installed; the libraries are named directly.
    path = os.pathsep.join([str(tmp_path / "wheel"), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")])

    def glsm(*words):
        command = [sys.executable, "-S", tmp_path / "wheel" / "bin" / "glsm", *words]
        return output(*command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path})

    glsm("ingest", EVENTS)
    answer = glsm(
        "rank", "--user", "u1", "d1", "d2", "--json", *(f"--set={key}={value}" for key, value in SMALL.items())
    )
    assert [0 < one["score"] < 1 for one in json.loads(answer)["items"]] == [True, True]
    assert list((tmp_path / "wheel" / "glsm").rglob("*.nbi")), "the installed copy is the one that ran"
