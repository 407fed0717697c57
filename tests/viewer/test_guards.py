import http.client
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from boneax.errors import UsageError
from boneax.settings.viewer import Viewer
from boneax.viewer import guards, serve


def test_only_the_viewers_own_page_is_answered(viewer, folder):
    client = viewer("hrd", data=folder)
    port = client.base_url.port
    for headers in (
        {"Host": f"elsewhere.example:{port}"},
        {"Host": f"localhost.elsewhere.example:{port}"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert client.post("/api/models/0/verdict?image=0&verdict=normal", headers=headers).status_code == 403
        assert client.get("/api/models/0/verdicts.csv", headers=headers).status_code == 403
    assert client.answer(0)["blind"]
    tunnelled = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.get("/api/models", headers=tunnelled).status_code == 200
    linked = client.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert "Not a medical device" in linked.text
    assert "default-src 'none'" in linked.headers["content-security-policy"]
    assert "unsafe" not in linked.headers["content-security-policy"]


def test_an_upload_is_refused_before_it_ends(viewer, monkeypatch):
    monkeypatch.setattr(guards, "MAX_UPLOAD_BYTES", 1000)
    client = viewer("hrd")
    chunk = b"%x\r\n%s\r\n" % (600, b"x" * 600)
    for header, start in ((("Content-Length", "1001"), b""), (("Transfer-Encoding", "chunked"), 2 * chunk)):
        connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=60)
        connection.putrequest("POST", "/api/models/0/answer?name=a.png")
        connection.putheader(*header)
        connection.endheaders(start)
        response = connection.getresponse()
        assert (response.status, b"over 1,000 bytes" in response.read()) == (413, True)
        connection.close()
    assert client.ask("answer", ("a.png", b"x" * 1000)).status_code == 422


def test_no_file_outside_the_data_is_served(viewer, folder, images, tmp_path):
    outside = tmp_path / "outside.png"
    outside.write_bytes(images[0].read_bytes())
    (folder / "link.png").symlink_to(outside)
    (folder / "inner.png").symlink_to(folder / "normal" / images[1].name)
    (folder / "table.csv").write_text(f"image\ninner.png\nlink.png\n../outside.png\n{outside}\n")
    client = viewer("dtbv", data=folder / "table.csv")
    assert client.answer(0)["name"] == "inner.png"
    for number in (1, 2, 3):
        for question in ("answer", "thumbnail"):
            response = client.ask(question, number)
            assert (response.status_code, "outside" in response.text) == (422, True)
    for image in ("4", "-1", "", "../outside.png", "9" * 5000):
        assert client.post("/api/models/0/answer", params={"image": image}).status_code == 404
    assert client.ask("answer", 0, model=1).status_code == 404
    assert client.get("/%2e%2e/routes.py").status_code == 404


def test_a_port_in_use_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(UsageError, match=f"^Can't listen on port {port} .*in use.*--port=0[^\n]*$"):
            serve(Viewer(port=port), Path, print)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_listens_on_loopback_and_stops_at_ctrl_c():
    command = [sys.executable, "-m", "train.viewer", "--port=0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes) as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            overview = httpx.get(f"{address}api/models", trust_env=False, timeout=60).json()
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stdout.read()
    assert process.returncode == 0
    assert [model["system"] for model in overview["models"]] == ["boic", "dtbv", "fracture", "hrd"]
