import pytest

import scenegaze as sg
from scenegaze.core.files import results_folder


def write(out, **files):
    with results_folder(out, job="run") as folder:
        for name, text in files.items():
            (folder / name).write_text(text)


def contents(folder):
    return {p.name: p.read_text() for p in folder.iterdir() if p.suffix != ".json"}


def interrupt(out):
    with results_folder(out, job="run") as folder:
        (folder / "a").write_text("half")
        raise KeyboardInterrupt


def test_an_interruption_leaves_nothing_or_the_earlier_results(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        interrupt(tmp_path / "out")
    assert list(tmp_path.iterdir()) == []
    write(tmp_path / "out", a="whole")
    with pytest.raises(KeyboardInterrupt):
        interrupt(tmp_path / "out")
    assert contents(tmp_path / "out") == {"a": "whole"}


def test_a_file_that_was_edited_is_the_users(tmp_path):
    write(tmp_path, a="1", b="1")
    (tmp_path / "b").write_text("2")
    with pytest.raises(sg.InputError, match="b, changed since"):
        write(tmp_path, a="3", b="3")
    write(tmp_path, a="3")
    assert contents(tmp_path) == {"a": "3", "b": "2"}


def test_a_rerun_replaces_its_own_files_and_keeps_others(tmp_path):
    write(tmp_path, a="1", stale="1")
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, a="2")
    assert contents(tmp_path) == {"a": "2", "notes": "mine"}
    with pytest.raises(sg.InputError, match=r"notes.*will not overwrite"):
        write(tmp_path, a="3", notes="theirs")
    assert contents(tmp_path) == {"a": "2", "notes": "mine"}
