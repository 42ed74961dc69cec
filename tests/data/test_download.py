"""Downloads, against a server and a package folder on this machine."""

import hashlib
import http.server
import io
import ssl
import sys
import threading
import zipfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
import requests
from support import cli, refusal, write

from tarsbench import load_dataset
from tarsbench.data.builtin.catalogue import CATALOGUE, Wheel

RATINGS = b"1\t1\t5\t900000000\n2\t1\t3\t900000001\n"


def archive(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as file:
        for name, content in members.items():
            file.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


GOOD = archive({"ml/u.data": RATINGS})
REPLIES = {"/good": GOOD, "/cut": GOOD[:50], "/page": b"<html>", "/other": archive({"u.data": RATINGS[:16]})}
REPLIES |= {"/folder/u.data": RATINGS, "/changed/u.data": RATINGS[:16]}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if self.path == "/busy" and self.server.requests > 1:
            self.path = "/good"
        self.send_response(200 if self.path in REPLIES else 404)
        self.end_headers()
        self.wfile.write(REPLIES.get(self.path, b""))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Point ml-100k at one of the server's replies."""
    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    server.requests = 0
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    environment = {
        "TARSBENCH_CACHE": tmp_path / "cache",
        "TARSBENCH_DATA": tmp_path / "given",
        "no_proxy": "*",
    }
    for name, value in (environment | {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": tmp_path}).items():
        monkeypatch.setenv(name, str(value))

    monkeypatch.setattr("pooch.core.time", mock.Mock())  # no pause between attempts

    def point(path, attribute_files=(), **more):
        url = f"http://127.0.0.1:{server.server_port}{path}"
        files = {"u.data": hashlib.sha256(RATINGS).hexdigest()} | dict.fromkeys(attribute_files)
        sources = {"url": url, "archive_hash": None, "wheel": None} | more
        tiny = replace(CATALOGUE["ml-100k"], files=files, **sources)
        monkeypatch.setitem(CATALOGUE, "ml-100k", tiny)
        return server

    yield point
    server.shutdown()
    server.server_close()


def test_downloads_once_on_first_use(serve):
    server = serve("/good", archive_hash=f"md5:{hashlib.md5(GOOD).hexdigest()}")
    assert [len(load_dataset("ml-100k").ratings) for _ in range(2)] == [2, 2]
    assert server.requests == 1
    assert "cache/data/ml-100k/u.data" in cli("data", "list").stdout


@pytest.mark.parametrize(
    ("path", "more"),
    [("/missing", {}), ("/cut", {}), ("/page", {}), ("/other", {}), ("/good", {"archive_hash": "md5:00"})],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(serve, path, more):
    serve(path, **more)
    message = refusal("data", "fetch", "ml-100k")
    assert "get u.data from" in message and "given/ml-100k" in message
    assert [file for file in Path().rglob("*") if file.is_file()] == []


@pytest.mark.parametrize(("folder", "status"), [("/folder", 0), ("/changed", 2), ("/missing", 2)])
def test_files_from_a_folder_are_kept_only_if_they_are_right(serve, folder, status):
    port = serve("/missing").server_port
    serve("", url=None, folder_url=f"http://127.0.0.1:{port}{folder}")
    assert cli("data", "fetch", "ml-100k").returncode == status
    assert [file.read_bytes() for file in Path().rglob("u.data")] == ([RATINGS] if status == 0 else [])


def write_wheel(files):
    about = {"METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n", "WHEEL": "Wheel-Version: 1.0\n"}
    members = {f"tiny-1.dist-info/{name}": text for name, text in about.items()}
    write("tiny-1-py3-none-any.whl", archive(members | files))


def test_the_second_source_is_a_wheel(serve):
    write_wheel({"tiny/ml.inter": b"a header\n" + RATINGS})
    serve("/missing", wheel=Wheel("tiny==1", "tiny/ml.inter"))
    assert cli("data", "fetch", "ml-100k").returncode == 0
    assert Path("cache/data/ml-100k/u.data").read_bytes() == RATINGS


def test_the_wheel_gives_the_same_dataset_with_its_attributes(serve):
    ratings = RATINGS + b"1\t267\t2\t900000002\n1\t1128\t4\t900000003\n"
    users = b"1|30|F|pilot|11111\n2|61|M|baker|22222\n"
    items = "item_id:token\tmovie_title:token_seq\trelease_year:token\tclass:token_seq\n"
    items += "1\tCaf\xe9\t1990\tAction Adventure\n267\t?\t?\tunknown\n1128\tB\t1991\tAction\n"
    rest = "|0" * 16
    published = (
        f"1|Caf\xe9 (1990)||||0|1|1{rest}\n267|unknown||||1|0|0{rest}\n1128|B (1991) ||||0|1|0{rest}\n"
    )
    write_wheel(
        {
            "tiny/ml-100k.inter": b"a header\n" + ratings,
            "tiny/ml-100k.user": b"a header\n" + users.replace(b"|", b"\t"),
            "tiny/ml-100k.item": items.encode(),
        }
    )
    wheel = Wheel("tiny==1", "tiny/ml-100k.inter", {"ml-100k.item": None})
    serve("/missing", ["u.data", "u.user", "u.item"], wheel=wheel)
    from_wheel = load_dataset("ml-100k")
    assert from_wheel.ratings.items.attributes["title"][0] == "Caf\xe9 (1990)"

    for name, content in {"u.data": ratings, "u.user": users, "u.item": published.encode("latin-1")}.items():
        write(f"given/ml-100k/{name}", content)
    assert load_dataset("ml-100k").checksum == from_wheel.checksum


def test_missing_attribute_files_are_mentioned(serve):
    serve("/good", ["u.user", "u.item"])
    assert "no attributes from u.user or u.item" in load_dataset("ml-100k").account


def test_a_download_is_tried_again(serve):
    server = serve("/busy")
    assert (len(load_dataset("ml-100k").ratings), server.requests) == (2, 2)


def test_a_failed_download_names_its_cause(serve, monkeypatch):
    def expired(*arguments, **options):
        cause = ssl.SSLCertVerificationError(1, "certificate verify failed: certificate has expired")
        raise requests.exceptions.SSLError(f"{'Max retries exceeded. ' * 9} (Caused by {cause})") from cause

    serve("/good")
    monkeypatch.setattr(requests, "get", expired)
    assert "certificate has expired" in refusal("data", "fetch", "ml-100k")


def test_what_pip_says_is_passed_on(serve, monkeypatch):
    python = write("python", "#!/bin/sh\necho 'No module named pip' >&2\nexit 1\n").resolve()
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    serve("/missing", wheel=Wheel("tiny==1", "tiny/ml.inter"))
    assert "No module named pip" in refusal("data", "fetch", "ml-100k")


def test_the_given_folder_comes_first_and_is_verified(serve):
    server = serve("/good")
    write("given/ml-100k/u.data", RATINGS)
    assert len(load_dataset("ml-100k").ratings) == 2
    write("given/ml-100k/u.data", RATINGS[:16])
    assert "checksum is wrong" in refusal("data", "show", "ml-100k")
    assert server.requests == 0


def test_an_unavailable_dataset_costs_only_its_column(serve):
    serve("/missing")
    done = cli("run", "--dataset", "ml-100k", "--dataset", "demo", "--model", "mean", "--jobs", 0)
    table = Path("results/run/tables.md").read_text()
    assert done.returncode == 1
    assert "unavailable" in table and "get u.data from" in table and "**1." in table
