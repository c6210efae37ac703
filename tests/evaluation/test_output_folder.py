import json

import pytest

from synmorph.errors import SynmorphError
from synmorph.io import output_folder
from synmorph.io.output_folder import RECORD, OutputFolder


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != RECORD)
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def test_a_rerun_replaces_and_prunes_only_its_own_files(tmp_path):
    OutputFolder(tmp_path).write({"a": b"1", "tables/stale": b"1", "edited": b"1", "input": b"1"})
    (tmp_path / "tables/mine").write_bytes(b"mine")
    (tmp_path / "edited").write_bytes(b"mine")
    OutputFolder(tmp_path, [tmp_path / "input"]).write({"a": b"2"})
    assert contents(tmp_path) == {"a": b"2", "tables/mine": b"mine", "edited": b"mine", "input": b"1"}


@pytest.mark.parametrize(("name", "message"), [("a", "was changed"), ("b", "is not synmorph's")])
def test_nothing_is_written_if_a_users_file_is_in_the_way(tmp_path, name, message):
    OutputFolder(tmp_path).write({"first": b"1", "a": b"1"})
    (tmp_path / name).write_bytes(b"mine")
    before = contents(tmp_path)
    with pytest.raises(SynmorphError, match=message):
        OutputFolder(tmp_path).write({"first": b"2", name: b"2"})
    assert contents(tmp_path) == before


def test_an_interrupted_run_can_be_repeated(tmp_path, monkeypatch):
    def write_until_b(path, data):
        if path.name == "b":
            raise KeyboardInterrupt
        path.write_bytes(data)

    OutputFolder(tmp_path).write({"a": b"1", "b": b"1"})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(output_folder, "write_file", write_until_b)
        OutputFolder(tmp_path).write({"a": b"2", "b": b"2"})
    OutputFolder(tmp_path).write({"a": b"3", "b": b"3"})
    assert contents(tmp_path) == {"a": b"3", "b": b"3"}


def test_a_record_reaches_nothing_outside_its_folder(tmp_path):
    OutputFolder(tmp_path / "out").write({"a": b"1"})
    (tmp_path / "outside").write_bytes(b"1")
    record = tmp_path / "out" / RECORD
    record.write_text(json.dumps({"../outside": json.loads(record.read_text())["a"]}))
    OutputFolder(tmp_path / "out").write({"b": b"1"})
    assert (tmp_path / "outside").exists()
