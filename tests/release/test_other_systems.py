"""What differs on Windows and macOS, as far as any system can show it."""

import ctypes
import subprocess
import sys
from pathlib import Path

import pytest

from admitrisk.cli.common import command_line
from admitrisk.errors import InputError
from admitrisk.models import registry


def test_without_openmp_the_trees_say_what_to_install(monkeypatch):
    monkeypatch.setattr(registry, "import_module", lambda _: ctypes.CDLL("libomp-that-is-missing"))
    with pytest.raises(InputError, match=r"(?s)libomp-that-is-missing.*brew install libomp"):
        registry.model_class("boosted")


def test_the_next_command_is_quoted_as_windows_shells_need(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert command_line("score", r"C:\risk\model", store=Path("my store")) == (
        r'admitrisk score C:\risk\model --store "my store"'
    )


def test_a_refused_load_closes_its_working_files_so_that_windows_can_delete_them(tmp_path):
    (tmp_path / "Patient.ndjson").write_text('{"resourceType": "Patient", "id": "a", "birthDate": "never"}\n')
    command = [sys.executable, Path(__file__).with_name("watching.py"), "load", "Patient.ndjson"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Nothing was loaded" in done.stderr) == (2, True), done.stderr
