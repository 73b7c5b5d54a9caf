import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
from hypothesis import settings

from imgcompress.cli.app import run

from .helpers import make_photo, save_image

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def photo_png(working_directory):
    return save_image(make_photo(), "photo.png")


@pytest.fixture
def cli(capsys):
    """Run a command in this process. It must end with `status`."""

    def call(*arguments, status=0):
        with pytest.raises(SystemExit) as ending:
            run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert ending.value.code == status, err
        records = [json.loads(line) for line in out.splitlines()] if "--json" in arguments else None
        return SimpleNamespace(out=out, err=err, records=records)

    return call


@pytest.fixture
def process():
    """Run a command as a process of its own."""

    def call(*arguments, **options):
        command = [sys.executable, "-m", "imgcompress", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, **options)

    return call
