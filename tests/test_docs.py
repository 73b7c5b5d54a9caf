import re
import shlex
import shutil
import subprocess
import sys

import pytest

from .helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def extract_code(page, language):
    text = page.read_text(encoding="utf-8")
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


def extract_commands(page):
    lines = (shlex.split(line, comments=True) for line in extract_code(page, "sh").splitlines())
    return [words[1:] for words in lines if words[:1] == ["imgcompress"]]


def get_page_id(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture
def samples_directory(working_directory, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "images", working_directory / "images"))


@pytest.mark.parametrize("page", list(filter(extract_commands, PAGES)), ids=get_page_id)
def test_command_examples_run(cli, samples_directory, page):
    for arguments in extract_commands(page):
        assert cli(*arguments).out


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_code(page, "python")], ids=get_page_id
)
def test_python_examples_run(samples_directory, page):
    command = [sys.executable, "-c", extract_code(page, "python")]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=get_page_id)
def test_links_resolve(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    local_targets = [target for target in targets if "://" not in target]
    assert [target for target in local_targets if not (page.parent / target).exists()] == []
