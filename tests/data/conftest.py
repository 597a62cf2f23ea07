import pytest

from cloudvigil.data.reading import ReadOptions, read_files


@pytest.fixture
def reading(tmp_path):
    """Save one file, or a dict of them by path, and read it with its notes."""

    def save_and_read(content, **options):
        files = content if isinstance(content, dict) else {"export.csv": content}
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        source = tmp_path if isinstance(content, dict) else tmp_path / "export.csv"
        return read_files(source, ReadOptions(**options))

    return save_and_read
