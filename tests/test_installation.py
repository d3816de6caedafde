"""Setting up, installing elsewhere, and Binder's files."""

import contextlib
import os
import shutil
import subprocess
import sysconfig
import tomllib
import venv

import pytest
import setup_env
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from repo2docker.app import Repo2Docker
from repo2docker.buildpacks import CondaBuildPack
from support import ROOT, python

import delegation_lab as lab
from delegation_lab.lessons import catalogue


def pins(lines):
    pairs = (line.replace("==", "=").split("=")[:2] for line in lines if "=" in line and not line.startswith("#"))
    aliases = {"pytorch-cpu": "torch", "matplotlib-base": "matplotlib", "nbconvert-core": "nbconvert"}
    return {canonicalize_name(aliases.get(name, name).split("[")[0]): version for name, version in pairs}


def test_both_environment_files_pin_every_dependency_within_its_range():
    *conda, pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    for pinned in (pins(conda + pip["pip"]), pins((ROOT / "requirements.txt").read_text().splitlines())):
        for wanted in map(Requirement, dependencies):
            assert wanted.specifier.contains(pinned[canonicalize_name(wanted.name)]), wanted


def test_repo2docker_builds_the_conda_environment_and_runs_postbuild():
    with contextlib.chdir(ROOT):
        app = Repo2Docker()
        pack = next(pack for pack in (kind(base_image=app.base_image) for kind in app.buildpacks) if pack.detect())
        pack.platform = "linux/amd64"
        dockerfile = pack.render()
        assert type(pack) is CondaBuildPack
        assert pack.python_version == "3.12"
        assert "environment.yml" in dockerfile
        assert "./postBuild" in dockerfile
        assert "requirements.txt" not in dockerfile.replace("/tmp/env/requirements.txt", "")
    assert os.access(ROOT / "postBuild", os.X_OK)


@pytest.mark.parametrize("version", [(3, 10), (3, 14)])
def test_an_unsupported_python_names_the_remedy(version):
    with pytest.raises(SystemExit, match="make lab PYTHON=python3.12"):
        setup_env.require_supported(version)


@pytest.mark.parametrize("index_answers", [True, False])
def test_cpu_wheels_are_taken_first_where_their_index_answers(monkeypatch, index_answers):
    calls = []
    monkeypatch.setattr(setup_env.sys, "platform", "linux")
    monkeypatch.setattr(setup_env, "answers", lambda _: index_answers)
    monkeypatch.setattr(setup_env, "pip_install", lambda *arguments: calls.append(arguments) or True)
    assert setup_env.install_course()
    assert (setup_env.CPU_INDEX in calls[0]) == index_answers
    assert calls[-2] == ("-r", "requirements.txt")


@pytest.mark.slow
def test_an_interrupted_set_up_is_mended(tmp_path, monkeypatch):
    monkeypatch.setattr(setup_env, "VENV", tmp_path)
    monkeypatch.setattr(setup_env, "PYTHON", tmp_path / "bin/python")
    venv.create(tmp_path, with_pip=False)
    setup_env.create_venv()
    (half := next(tmp_path.glob("lib/*/site-packages")) / "half-1.0.dist-info").mkdir()
    setup_env.create_venv()
    assert (tmp_path / "bin/pip").exists()
    assert not half.exists()


@pytest.mark.parametrize("route", ["wheel", pytest.param("git", marks=pytest.mark.thorough)])
def test_installed_elsewhere_the_lrn_lesson_runs(route, tmp_path, baseline, variant):
    source, env, work = tmp_path / "source", tmp_path / "env", tmp_path / "mon cours"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".venv", ".conda", ".*cache", ".git", "*-ethos-*"))
    if route == "wheel":
        assert python("-m", "hatchling", "build", "-t", "wheel", cwd=source).returncode == 0
        package = next(source.glob("dist/*.whl"))
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m", "t"],
        ):
            subprocess.run(["git", *step], cwd=source, check=True, capture_output=True)
        package = f"git+{source.as_uri()}"
    # The new environment borrows the dependencies, but not this checkout's own package.
    venv.create(env)
    next(env.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def run(*arguments):
        done = subprocess.run([env / "bin/python", *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", package)
    shutil.rmtree(source)
    assert run("-c", "import delegation_lab; print(delegation_lab.__file__)").startswith(str(env))
    run(env / "bin/delegation-lab", "init", work)
    assert len(list(work.rglob("*.ipynb"))) == len(catalogue.LESSONS) + 1
    assert not (work / "labs/solutions").exists()
    (mine := work / "labs/02_repair_lrn.ipynb").write_text("my work")
    run(env / "bin/delegation-lab", "init", work, "--solutions")
    assert mine.read_text() == "my work"
    assert len(list(work.glob("labs/solutions/*.ipynb"))) == len(list(ROOT.glob("labs/*.ipynb")))
    assert " passed" in run("-m", "pytest", "--nbval", "--nbval-current-env", work / "notebooks/03_adding_lrn.ipynb")


@pytest.mark.slow
def test_doctor(command, monkeypatch):
    from delegation_lab.classroom import doctor

    monkeypatch.setattr(doctor, "PRETRAINED", {"resnet18": doctor.PRETRAINED["resnet18"]})
    status, out, _ = command("doctor")
    assert status == 0
    assert "executorch 1.5.1" in out
    assert "compiled to one region" in out
    assert "timm/resnet18" in out
    monkeypatch.setenv("MEM_LIMIT", "500000000")
    status, out, _ = command("doctor")
    assert status == 1
    assert "FAIL  Memory: 0.5 GB" in out


@pytest.mark.slow
def test_an_editor_sees_the_real_types_of_the_public_names(tmp_path):
    lines = ["import delegation_lab as lab", *(f"reveal_type(lab.{name})" for name in lab.__all__)]
    (tmp_path / "use.py").write_text("\n".join([*lines, "lab.build(lab.models.small()).cycels"]))
    out = python("-m", "mypy", tmp_path / "use.py", cwd=ROOT).stdout
    assert out.count("Revealed type") == len(lab.__all__)
    assert 'Revealed type is "Any"' not in out
    assert '"Report" has no attribute "cycels"' in out
    assert dir(lab) == lab.__all__
