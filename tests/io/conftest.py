import pytest

import scenegaze as sg


@pytest.fixture
def export(tmp_path):
    """Write text to a file, and read it as a tracker's export. Findings go to `.findings`."""

    def read(text, name="s01.txt", **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        read.findings = []
        return sg.read_exports(path, findings=read.findings, **options)

    return read
