import pytest

from hamsi.data.reading import read_ratings


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, exactly as given."""

    def write(content, name="ratings.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def triples():
    """The (user, item, rating) rows of a file."""

    def triples(path, **options):
        ratings = read_ratings(path, **options)
        columns = ratings.users, ratings.items, ratings.values
        return list(zip(*(column.tolist() for column in columns), strict=True))

    return triples
