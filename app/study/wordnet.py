"""Reads synonyms from WordNet's database files."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from app.core.errors import AppError

Synonyms = dict[str, list[str]]

_DATA_FILES = ("data.noun", "data.verb", "data.adj", "data.adv")
# The locations of Debian's wordnet-base and of NLTK's download.
_DEFAULT_PATHS = ("/usr/share/wordnet", "~/nltk_data/corpora/wordnet", "~/nltk_data/corpora/wordnet.zip")


def find_installed_wordnet() -> Path | None:
    return next(filter(Path.exists, (Path(path).expanduser() for path in _DEFAULT_PATHS)), None)


def read_synonyms(path: Path) -> Synonyms:
    """`path` is a directory with WordNet's data files, or NLTK's wordnet.zip."""
    synonyms: dict[str, set[str]] = defaultdict(set)
    try:
        for synset in _iter_synsets(path):
            for word in synset:
                synonyms[word] |= synset - {word}
    except OSError, ValueError, IndexError, zipfile.BadZipFile:
        raise AppError(f"{path} is not WordNet. It must hold {', '.join(_DATA_FILES)}.") from None
    return {word: sorted(word_synonyms) for word, word_synonyms in synonyms.items() if word_synonyms}


def _iter_synsets(path: Path) -> Iterator[set[str]]:
    directory = path if path.is_dir() else zipfile.Path(path, "wordnet/")
    for name in _DATA_FILES:
        for line in (directory / name).read_text(encoding="utf-8").splitlines():
            if line[:1].isdigit():  # The other lines are the licence.
                _, _, _, word_count, *fields = line.split()
                words = fields[: 2 * int(word_count, 16) : 2]
                # An adjective may end in a position marker, as in `galore(ip)`.
                yield {word.partition("(")[0].replace("_", " ").lower() for word in words}
