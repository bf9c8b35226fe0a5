# SPDX-License-Identifier: GPL-2.0-or-later
"""What the host's apt configuration may decide, and what it may not."""

import base64
import hashlib
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from mlx5emu import steps
from mlx5emu.guest import rootfs
from mlx5emu.host import debian

PASSWORD = "not-for-the-logs"
LOGIN = "Basic " + base64.b64encode(f"user:{PASSWORD}".encode()).decode()
PACKAGES = {"tool": "Essential: yes\nDepends: library\nRecommends: extra\n",
            "library": "", "extra": ""}


def described(data):
    return len(data), hashlib.sha256(data).hexdigest()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A tiny archive, by the paths of its files."""
    found, index = {}, ""
    for name, fields in PACKAGES.items():
        tree = tmp_path_factory.mktemp(name)
        control = (f"Package: {name}\nVersion: 1\nArchitecture: amd64\n"
                   f"Maintainer: none\nDescription: none\n{fields}")
        (tree / "DEBIAN").mkdir(0o755)
        (tree / "DEBIAN/control").write_text(control)
        (tree / name).touch()
        deb = tree.with_suffix(".deb")
        subprocess.run(["dpkg-deb", "--build", tree, deb], check=True)
        found[f"/{name}.deb"] = deb.read_bytes()
        index += (f"{control}Filename: {name}.deb\n"
                  "Size: %d\nSHA256: %s\n\n" % described(deb.read_bytes()))
    release = (f"Suite: {debian.SUITE}\nCodename: {debian.SUITE}\n"
               "Date: Sat, 01 Jan 2000 00:00:00 UTC\nComponents: main\n"
               "Architectures: amd64\nSHA256:\n")
    for path, data in (("main/binary-amd64/Packages", index.encode()),
                       ("main/source/Sources", b"")):
        found[f"/dists/{debian.SUITE}/{path}"] = data
        release += " {1} {0} {2}\n".format(*described(data), path)
    return found | {f"/dists/{debian.SUITE}/Release": release.encode()}


class Mirror(BaseHTTPRequestHandler):
    """It is its own proxy. It serves only those who use that, and log in."""

    def do_GET(self):
        url = urlsplit(self.path)
        data = self.server.files.get(url.path)
        allowed = url.netloc and self.headers["Authorization"] == LOGIN
        self.send_response(403 if not allowed else 404 if data is None else 200)
        if allowed and data:
            self.server.served.append(url.path)
        else:
            data = b""
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirror(files, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files, server.served = files, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(
            debian, "source_line", lambda suite, kind="deb":
            f"{kind} [trusted=yes] {server.url} {suite} main")
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


@pytest.fixture
def etc(mirror, tmp_path, monkeypatch):
    """The host's /etc/apt, with the proxy and the password."""
    folder = tmp_path / "etc"
    for name in "apt.conf.d", "auth.conf.d", "preferences.d":
        (folder / name).mkdir(parents=True)
    (folder / "apt.conf.d/proxy").write_text(
        f'Acquire::http::Proxy "{mirror.url}";\n')
    (folder / "auth.conf.d/mirror.conf").write_text(
        f"machine {mirror.url} login user password {PASSWORD}")
    (tmp_path / "apt.conf").write_text(f'Dir::Etc "{folder}";\n')
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    for name in "CACHE", "LOGS":
        monkeypatch.setenv(f"MLX5EMU_{name}", str(tmp_path / name))
    for name in "http_proxy", "no_proxy":
        monkeypatch.delenv(name, raising=False)
    return folder


SETTINGS = {
    "release": ("apt.conf", 'APT::Default-Release "bookworm";'),
    "release-of-one-tool": (
        "apt.conf.d/x", 'Binary::apt-get::APT::Default-Release "bookworm";'),
    "pin": ("preferences.d/x", f"Package: *\nPin: release n={debian.SUITE}\n"
            "Pin-Priority: -1\n"),
    "hook": ("apt.conf.d/x", 'APT::Update::Pre-Invoke { "false"; };'),
    "solver": ("apt.conf.d/x", 'APT::Solver "absent";'),
    "dry-run": ("apt.conf.d/x", 'APT::Get::Simulate "true";'),
    "indexes": ("apt.conf.d/x", "Acquire::IndexTargets::deb::Packages::"
                'DefaultEnabled "false";'),
}


@pytest.mark.parametrize("file, text", SETTINGS.values(), ids=list(SETTINGS))
def test_only_the_way_to_the_archive_is_taken(etc, tmp_path, file, text):
    (etc / file).write_text(text)
    step = steps.Step("apt", "fetching")
    archive = debian.Archive(step)
    assert archive.dependencies("tool", r"\w+") == ["library"]
    archive.unpack(["extra"], tmp_path / "one")
    archive.unpack_with_needs(["tool"], tmp_path / "all")
    assert [sorted(path.name for path in (tmp_path / folder).iterdir())
            for folder in ("one", "all")] == [["extra"], ["library", "tool"]]
    assert PASSWORD not in step.log.read_text()


def test_mmdebstrap_gets_the_proxy_and_the_password(etc, mirror, tmp_path):
    """These packages make no system, so it fails once it has fetched them."""
    for file, text in SETTINGS.values():
        with (etc / file).open("a") as settings:
            settings.write(text)
    step = steps.Step("root", "installing")
    with pytest.raises(steps.Failure):
        rootfs.bootstrap(step, ["extra"], tmp_path / "root.tar")
    assert {"/tool.deb", "/library.deb"} <= set(mirror.served)
    assert PASSWORD not in step.log.read_text()


def test_a_broken_configuration_is_named(etc):
    (etc / "apt.conf").write_text("APT::Unfinished")
    with pytest.raises(steps.Failure, match="apt.conf.*Extra junk"):
        debian.Archive(steps.Step("apt", "fetching"))
