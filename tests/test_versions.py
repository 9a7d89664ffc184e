"""The four packages, and the bundle that a clone installs, agree on versions and requirements."""

import importlib
import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PACKAGES = {folder.name: folder for folder in sorted(ROOT.glob("packages/cuda-*"))}


def version_of(package):
    return importlib.import_module(package.replace("-", "_")).__version__


def requirements_in(folder):
    project = tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["project"]
    return set(map(Requirement, project["dependencies"]))


def all_requirements():
    return set().union(*map(requirements_in, PACKAGES.values()))


@pytest.mark.parametrize("package", PACKAGES)
def test_the_changelog_has_the_present_version(package):
    changelog = (PACKAGES[package] / "CHANGELOG.md").read_text("utf-8")
    assert re.findall(r"^## (\d\S*)", changelog, re.MULTILINE)[0] == version_of(package)


def test_each_package_admits_the_present_versions_of_the_others():
    mutual = [each for each in all_requirements() if each.name in PACKAGES]
    assert {each.name for each in mutual} == PACKAGES.keys() - {"cuda-jit"}
    assert not [each for each in mutual if version_of(each.name) not in each.specifier]


def test_the_bundle_requires_what_its_packages_do():
    assert requirements_in(ROOT) == {each for each in all_requirements() if each.name not in PACKAGES}
