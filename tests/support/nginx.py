"""The shipped nginx configuration, run as an ordinary process with a folder of its own."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from support.served import Served, eventually

SHIPPED = Path(__file__).parents[2] / "deploy/nginx.conf"
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


class Balancer(Served):
    """Called as a Served is. Only the addresses and the prefix differ from the shipped file."""

    def __init__(self, folder, replicas, prefix="/"):
        nginx = shutil.which("nginx", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
        if nginx is None:
            pytest.skip("nginx is not installed: apt-get install nginx")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

        ports = [*(replica.port for replica in replicas), self.port]
        site = re.sub(
            r"(?m)^( *(?:server|listen) )[^\s{;]+",
            lambda line: f"{line[1]}127.0.0.1:{ports.pop(0)}",
            SHIPPED.read_text(),
        )
        assert ports == []
        (folder / "site.conf").write_text(site.replace("location / {", f"location {prefix} {{"))
        (folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {}\n"
            "http { access_log off; include site.conf;\n"
            + "".join(f"{kind}_temp_path {kind};\n" for kind in TEMPORARY)
            + "}\n"
        )
        self.log = folder / "error.log"
        self.process = subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", self.log])

        def listens():
            assert self.process.poll() is None, self.log.read_text()
            return (folder / "nginx.pid").exists()

        try:
            eventually(listens)
        except BaseException:
            self.close()
            raise
