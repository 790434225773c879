import bz2
import gzip
import io
import lzma
import os
import shutil
import tempfile
import zipfile
from compression import zstd
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

import lifecourse as lc
from lifecourse.io import decompression

TABLE = pd.DataFrame({"id": range(300), "t1": ["A", "B", "C"] * 100})
CSV_CONTENT = TABLE.to_csv(index=False).encode()
WRITERS = {
    "csv": lambda path: TABLE.to_csv(path, index=False),
    "xlsx": lambda path: TABLE.to_excel(path, index=False, engine="openpyxl"),
    "parquet": TABLE.to_parquet,
    "dta": lambda path: TABLE.to_stata(path, write_index=False),
    "sav": lambda path: pyreadstat.write_sav(TABLE, path),
    "xpt": lambda path: pyreadstat.write_xport(TABLE, path),
    "rds": lambda path: shutil.copy(Path(__file__).parent / "panel.rds", path),
}


def make_zip(content_by_name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in content_by_name.items():
            archive.writestr(name, content)
    return buffer.getvalue()


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": zstd.compress,
    "zip": lambda content: make_zip({"data": content}),
}


@pytest.fixture(autouse=True)
def temporary_directory(tmp_path, monkeypatch):
    """Redirect the temporary copies, and assert that every test leaves none."""
    directory = tmp_path / "temporary"
    directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    yield directory
    assert not list(directory.iterdir())


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("suffix", WRITERS)
def test_compressed_file_equals_the_original(tmp_path, read_content, suffix, compression):
    path = tmp_path / f"data.{suffix}"
    WRITERS[suffix](path)
    actual = read_content(COMPRESSORS[compression](path.read_bytes()), f"a.{suffix}.{compression}")
    pd.testing.assert_frame_equal(actual, lc.read_table(path))


def test_zip_member_gives_the_format_and_macos_metadata_is_ignored(read_content):
    members = {
        "wave/": b"",
        "wave/panel.parquet.gz": gzip.compress(TABLE.to_parquet()),
        "wave/.DS_Store": b"\0",
        "__MACOSX/wave/._panel.parquet.gz": b"\0",
    }
    assert read_content(make_zip(members), "DOWNLOAD.ZIP").equals(TABLE)


def test_zip_member_is_never_written_outside_the_temporary_directory(read_content, tmp_path):
    assert read_content(make_zip({"../../../panel.csv": CSV_CONTENT}), "a.zip").equals(TABLE)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.zip", "temporary"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (make_zip({"a.csv": CSV_CONTENT, "b.txt": b"x"}), "a.zip", "2 files: 'a.csv', 'b.txt'"),
        (make_zip({}), "a.zip", "is empty"),
        (gzip.compress(b""), "a.csv.gz", "is empty"),
        (gzip.compress(CSV_CONTENT), "a.tar.gz", r"\.tar archive"),
        (gzip.compress(gzip.compress(gzip.compress(b"x"))), "a.gz.gz.gz", "more than 2 times"),
        (CSV_CONTENT, "a.csv.gz", "suffix matches its format"),
        (gzip.compress(b"id,t1\n1,A\n2,A,B\n"), "a.csv.gz", r"Line 3 of .*a\.csv\.gz"),
    ],
    ids=["several", "no member", "no content", "tar", "nested", "uncompressed", "malformed"],
)
def test_unusable_archive_raises_with_the_cause(read_content, content, name, message):
    with pytest.raises(lc.InputError, match=message):
        read_content(content, name)


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_truncated_archive_raises(read_content, compression):
    content = COMPRESSORS[compression](CSV_CONTENT)
    with pytest.raises(lc.InputError, match=rf"Cannot read .*a\.csv\.{compression}.*truncated"):
        read_content(content[: len(content) * 3 // 4], f"a.csv.{compression}")


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_expansion_beyond_the_limit_raises(read_content, monkeypatch, compression):
    monkeypatch.setattr(decompression, "_UNCHECKED_BYTES", 1000)
    assert len(read_content(COMPRESSORS[compression](CSV_CONTENT), f"a.csv.{compression}")) == 300
    with pytest.raises(lc.LimitError, match="250 times its compressed size"):
        read_content(COMPRESSORS[compression](b"A" * 2_000_000), f"a.csv.{compression}")


def test_expansion_limit_applies_to_workbooks(read_content, monkeypatch):
    monkeypatch.setattr(decompression, "_UNCHECKED_BYTES", 1000)
    with pytest.raises(lc.LimitError, match="250 times its compressed size"):
        read_content(make_zip({"xl/workbook.xml": b" " * 2_000_000}), "a.xlsx")


def test_content_larger_than_the_free_disk_space_raises(read_content, monkeypatch):
    monkeypatch.setattr(decompression, "_MIN_FREE_DISK_BYTES", 2**62)
    with pytest.raises(lc.LimitError, match="TMPDIR"):
        read_content(gzip.compress(b"A" * 2_000_000), "a.csv.gz")


@pytest.mark.skipif(os.name != "posix", reason="tests POSIX permissions")
def test_copy_is_private_and_is_removed_on_interrupt(read_content, temporary_directory):
    modes = []

    def record_modes_and_interrupt(names):
        modes.extend(path.stat().st_mode & 0o777 for path in temporary_directory.iterdir())
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        read_content(gzip.compress(CSV_CONTENT), "a.csv.gz", text=record_modes_and_interrupt)
    assert modes == [0o700]
