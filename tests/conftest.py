"""Tests run the real toolchain. They share one cache, and each has its own journal and artifacts."""

import gc
import importlib
import os

import pytest
import torch
from support import ROOT

import delegation_lab as lab
from delegation_lab import cli, models


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One test warms a cache with the course's builds. The other large tests use those, so they come last."""
    for item in items:
        if {"baseline", "variant"} & set(item.fixturenames):
            item.add_marker("large")
    items.sort(key=lambda item: (not item.get_closest_marker("first"), bool(item.get_closest_marker("large"))))


def pytest_collection_finish(session):
    """Each build collects garbage, which takes a second if it has to look through the whole toolchain."""
    if any(item.path.suffix == ".py" for item in session.items):
        importlib.import_module("delegation_lab.toolchain.stages")
        gc.collect()
        gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def test_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("DELEGATION_LAB_")]:
            if name not in ("DELEGATION_LAB_CACHE", "DELEGATION_LAB_EXPLORER"):
                patch.delenv(name)
        patch.setenv("DELEGATION_LAB_CACHE", os.environ.get("DELEGATION_LAB_CACHE") or str(ROOT / ".cache/tests"))
        patch.setenv("DELEGATION_LAB_ARTIFACTS", str(tmp_path_factory.mktemp("session-artifacts")))
        yield


@pytest.fixture(autouse=True)
def own_files(test_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("DELEGATION_LAB_ARTIFACTS", str(tmp_path / "artifacts"))
    torch.manual_seed(0)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DELEGATION_LAB_CACHE", str(tmp_path / "my caché"))
    return tmp_path / "my caché"


@pytest.fixture(scope="session")
def baseline(test_cache):
    return lab.build(models.mobilenet_v2(weights="seeded"))


@pytest.fixture(scope="session")
def variant(test_cache):
    return lab.build(models.mobilenet_v2(lrn=True, weights="seeded"))


@pytest.fixture(scope="session")
def split(test_cache):
    return lab.build(models.small("lrn"))


@pytest.fixture
def command(capfd):
    """Run the CLI in this process, and return (status, stdout, stderr)."""

    def run(*arguments):
        capfd.readouterr()
        status = cli.main([str(argument) for argument in arguments])
        return status, *capfd.readouterr()

    return run
