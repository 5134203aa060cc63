"""Tiny files that unpack without end, each imported in a process whose time and memory are capped."""

import bz2
import gzip
import random
import subprocess
import sys
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.imports import SMALL, write

CAPPED = """
import resource, sys, time
from mobility.datasets.importing import MobilityError, prepare_import
import mobility.datasets.polygons
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 5,) * 2)
try:
    prepare_import(sys.argv[1], "x", {"polygons": sys.argv[2]} if sys.argv[2:] else {})
except MobilityError as error:
    print(error)
with open("/proc/self/status") as status:
    assert int(status.read().split("VmHWM:")[1].split()[0]) < 2**20
"""


def gzipped(start, filler):
    return lambda folder: [
        write(folder, "a.csv.gz", gzip.compress(start) + gzip.compress(filler * 2**22) * 160)
    ]


def entities(folder):
    nested = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    body = '<gpx><trkpt lat="1" lon="1"><time>&e9;</time></trkpt></gpx>'
    return [write(folder, "a.gpx", f'<!DOCTYPE gpx [<!ENTITY e0 "ha">{nested}]>{body}')]


def repeated_text(folder):
    column = pa.DictionaryArray.from_arrays(pa.repeat(0, 50_000), ["x" * 100_000])
    pq.write_table(pa.table({"user": column}), folder / "a.parquet", compression="zstd", store_schema=False)
    return [folder / "a.parquet"]


def zipped(path, member, stated=None):
    """An archive whose member is huge, or is small and claims the `stated` size."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        if stated:
            archive.writestr(member, SMALL)
            archive.getinfo(member).file_size = stated
        else:
            archive.writestr(member, SMALL + " " * 2**25)
    return path


def workbook(cells):
    def make(folder):
        with zipfile.ZipFile(folder / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
            book.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 2**20}</t></si></sst>")
            book.writestr(
                "xl/worksheets/sheet1.xml", f"<worksheet><sheetData>{cells}</sheetData></worksheet>"
            )
        return [folder / "a.xlsx"]

    return make


def ods(folder):
    cell = (
        '<table:table-cell table:number-columns-repeated="9000" office:value-type="float" office:value="1"/>'
    )
    with zipfile.ZipFile(folder / "a.ods", "w") as book:
        row = f'<table:table-row table:number-rows-repeated="9000">{cell}</table:table-row>'
        book.writestr("content.xml", f"<table:table>{row}</table:table>")
    return [folder / "a.ods"]


def tar_header(folder):
    header = tarfile.TarInfo("a")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 2**31
    return [write(folder, "a.tar.gz", gzip.compress(header.tobuf()) + gzip.compress(bytes(2**22)) * 512)]


def lying_member(folder):
    """Packed zeros that are declared to unpack to 100 bytes."""
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr("a.csv", bz2.compress(bytes(2**25)))
        archive.infolist()[0].compress_type, archive.infolist()[0].file_size = zipfile.ZIP_BZIP2, 100
    return [folder / "a.zip"]


def long_value(nested):
    def make(folder):
        column = pa.DictionaryArray.from_arrays(pa.repeat(0, 50_000), ["x" * 2**20])
        column = pa.ListArray.from_arrays([0, 50_000], column) if nested else column
        pq.write_table(pa.table({"user": column}), folder / "a.parquet", store_schema=not nested)
        return [folder / "a.parquet"]

    return make


BOMBS = {
    "repeated cells": (ods, "reaches to"),
    "far cell in a large sheet": (
        workbook(random.Random(0).randbytes(2**17).hex() + " " * 2**24 + '<row><c r="XFD1048576"/></row>'),
        "reaches to XFD",
    ),
    "tar header": (tar_header, "250 times"),
    "lying member": (lying_member, "not what the archive says"),
    "long category": (long_value(nested=False), "250 times"),
    "long list": (long_value(nested=True), "no time column"),
    "unstated far cell": (workbook('<row><c r="XFD1048576"><v>1</v></c></row>'), "reaches to XFD"),
    "shared text": (workbook('<row><c r="A1" t="s"><v>0</v></c></row>' * 9000), "250 times"),
    "entities": (entities, "XML entities"),
    "empty lines": (gzipped(SMALL.encode(), b"\n"), "250 times"),
    "streamed empty lines": (gzipped(b"uid,d,t,x,y\n", b"\n"), "empty lines"),
    "endless line": (gzipped(SMALL.encode(), b"a"), "a line of more than"),
    "wide and empty": (
        lambda to: [write(to, "a.csv", "user,time" + ",x" * 900 + "\n" * 2**21)],
        "empty lines",
    ),
    "parquet": (repeated_text, "250 times"),
    "zip": (lambda to: [zipped(to / "a.zip", "a.csv")], "250 times"),
    "workbook": (lambda to: [zipped(to / "a.xlsx", "xl/sheet1.xml", 2**30)], "250 times"),
    "polygons": (
        lambda to: [write(to, "a.csv", SMALL), zipped(to / "a.zip", "a.geojson", 3 * 2**30)],
        "2 GB",
    ),
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize(("make", "message"), BOMBS.values(), ids=BOMBS)
def test_a_bomb_is_refused_within_five_seconds_and_a_gigabyte(make, message, tmp_path):
    done = subprocess.run([sys.executable, "-c", CAPPED, *make(tmp_path)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert message in done.stdout
