"""The numbered lines of a text file."""

import codecs
from collections.abc import Callable, Iterator
from pathlib import Path

import webencodings

from hamsi.data.reading.sources import CHUNK_BYTES
from hamsi.errors import Message, Setting, SettingError

MAX_LINE_CHARACTERS = 2**20


class LineError(SettingError):
    """A fault in one line of a file. `line` counts from 1."""

    def __init__(self, problem: str | Message, line: int) -> None:
        super().__init__(problem, line)
        self.problem = problem
        self.line = line

    def spelled(self, spell: Callable[[Setting], str]) -> str:
        """Return the line and its problem, with each setting as `spell` writes it."""
        return Message(f"line {self.line}: ", self.problem).spelled(spell)


def as_utf8(path: Path, encoding: str, scratch: Path) -> Path:
    """The file itself if it is UTF-8, else a UTF-8 copy. A byte-order mark overrides `encoding`.

    Bytes that are not valid stay as they are: they matter only in a column that is read.
    """
    try:
        declared = webencodings.Encoding(encoding, codecs.lookup(encoding))
    except LookupError as error:
        raise ValueError(str(error)) from None
    with path.open("rb") as stream:
        chunks = iter(lambda: stream.read(CHUNK_BYTES), b"")
        try:
            text, used = webencodings.iter_decode(chunks, declared, "surrogateescape")
            if used.codec_info.name == "utf-8":
                return path
            with (scratch / "utf8").open("wb") as copy:
                copy.writelines(part.encode(errors="surrogateescape") for part in text)
        except UnicodeError as error:
            raise SettingError(
                "it is cut off, or needs another ", Setting("encoding", ""), f" ({error})"
            ) from None
    return scratch / "utf8"


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, each with its ending."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as stream:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_CHARACTERS), ""), 1):
            if "\0" in line:
                problem = Message(
                    "it holds zero bytes, so this is not text, or it needs ",
                    Setting("encoding", ""),
                )
                raise LineError(problem, number)
            if len(line) == MAX_LINE_CHARACTERS:
                raise LineError(f"it has {MAX_LINE_CHARACTERS:,} characters or more", number)
            yield line
