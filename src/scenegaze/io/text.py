"""Text files of any encoding and line ends, a block at a time."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from scenegaze.core.errors import InputError

MAX_FILE_BYTES = 20 * 10**9
BLOCK_BYTES = 8 * 2**20
_MAX_LINE_BYTES = 32 * 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932", "gb18030", "cp1251", "utf_16_le", "utf_16_be"]


def first_bytes(path: Path, count: int = 16) -> bytes:
    """The start of a file, which must exist, hold something, and be within the limit."""
    if not path.is_file():
        problem = "is a folder, not a file" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. Check the path.")
    size = path.stat().st_size
    if not size:
        raise InputError(f"{path} is empty. Export or save it again.")
    refuse_large(path, MAX_FILE_BYTES, "Split it, for example by observer.")
    with path.open("rb") as file:
        return file.read(count)


def refuse_large(path: Path, limit_bytes: int, cure: str) -> None:
    size = path.stat().st_size
    if size > limit_bytes:
        raise InputError(
            f"{path} has {size / 1e6:,.0f} MB; the limit is {limit_bytes / 1e6:,.0f} MB. {cure}"
        )


def text_blocks(path: Path) -> Iterator[bytes]:
    """Yield whole lines as UTF-8, each ending in LF or CR LF but perhaps the file's last."""
    rest = b""
    for data in _utf8_blocks(path):
        data = rest + data
        # A final CR may be half of a CR LF, so it waits for the next block.
        end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
        rest = data[end:]
        if len(rest) > _MAX_LINE_BYTES:
            raise InputError(f"{path} has a line of over 32 MB, so it is no table. Check the path.")
        if end:
            yield _without_bare_cr(data[:end])
    if rest:
        yield _without_bare_cr(rest)


def read_text(path: Path) -> str:
    return b"".join(text_blocks(path)).decode().replace("\r\n", "\n")


def _without_bare_cr(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    import numpy as np

    codes = np.frombuffer(data, np.uint8)
    if data[-1:] != b"\r" and not np.any((codes[:-1] == 13) & (codes[1:] != 10)):
        return data
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _utf8_blocks(path: Path) -> Iterator[bytes]:
    decoder, wide = None, False
    with path.open("rb") as file:
        while data := file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES):
            if not wide and data.isascii() and b"\0" not in data:
                yield data
                continue
            if decoder is None:
                # A block that was cut at a line feed may end in half a UTF-16 character.
                encoding = _encoding(path, data[: len(data) & ~1] if file.peek(1) else data)
                decoder, wide = codecs.getincrementaldecoder(encoding)("replace"), "16" in encoding
            yield decoder.decode(data).removeprefix("\ufeff").encode()


def _encoding(path: Path, data: bytes) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False, threshold=99)
    texts = [match for match in matches if "\0" not in str(match)[:40]]
    if not texts:
        raise InputError(f"{path} is not text, a workbook or a Parquet file. Save it as UTF-8 CSV.")
    # Tables hold too few words for the library's own ranking, which goes by language.
    return min((match.encoding for match in texts), key=_ENCODINGS.index)
