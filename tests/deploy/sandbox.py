"""Follows a Dockerfile with no container engine, in a root file system of its own. Needs root.

A minimal Debian 12 with Debian's Python 3.11 stands in for the base image. Neither has a compiler.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from string import Template

from tests.programs import need

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_NETWORK = ("/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs/ca-certificates.crt", "/etc/pip.conf")


def make_base(root):
    packages = "--include=python3,python3-venv,ca-certificates"
    subprocess.run(
        [need("debootstrap"), "--variant=minbase", packages, "bookworm", root], check=True
    )


class Image:
    def __init__(self, base, root):
        subprocess.run(["cp", "-a", base, root], check=True)
        self.root, self.env, self.workdir = root, {"PATH": PATH}, "/"
        self.user, self.entrypoint = "0:0", []

    def build(self, context, dockerfile):
        text = re.sub(r"^#.*|\\\n", "", (context / dockerfile).read_text(), flags=re.MULTILINE)
        sent = re.findall("^!(.*)", (context / ".dockerignore").read_text(), re.MULTILINE)
        for line in filter(None, text.splitlines()):
            instruction, rest = line.split(maxsplit=1)
            match instruction:
                case "ENV":
                    pairs = Template(rest).substitute(self.env).split()
                    self.env |= dict(pair.split("=", 1) for pair in pairs)
                case "WORKDIR":
                    self.workdir = rest
                    self._inside(".").mkdir(parents=True, exist_ok=True)
                case "COPY":
                    *sources, target = rest.split()
                    for source in sources:
                        assert any(Path(source).is_relative_to(s) for s in sent), (
                            f"{source} is ignored"
                        )
                        copy = shutil.copytree if (context / source).is_dir() else shutil.copy
                        copy(context / source, self._inside(target))
                case "RUN":
                    self.run(rest)
                case "USER":
                    self.user = rest
                case "ENTRYPOINT":
                    self.entrypoint = json.loads(rest)
                case _:
                    assert instruction in ("ARG", "FROM", "EXPOSE", "CMD"), line
        return self

    def run(self, script):
        """A build step: as root, with this machine's way to reach packages."""
        pip = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
        pip.pop("PIP_FIND_LINKS", None)  # a folder that is not there
        mounts = [word for path in _NETWORK for word in ("--ro-bind-try", path, path)]
        command = [*self._sandbox("--bind", pip | {"HOME": "/root"}), *mounts, "sh", "-c", script]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
        return done.stdout

    def command(self, arguments, variables, mounts):
        """What runs the entrypoint as the image's user, on a read-only root."""
        user, group = map(int, self.user.split(":"))
        command = self._sandbox("--ro-bind", variables, mounts)
        for path, folder in mounts.items():
            os.chown(folder, user, group)
            command += ["--bind", folder, path]
        drop = [
            "setpriv",
            f"--reuid={user}",
            f"--regid={group}",
            "--clear-groups",
            "--no-new-privs",
        ]
        return [*command, *drop, *self.entrypoint, *arguments]

    def _sandbox(self, bind, variables, mount_points=()):
        for path in mount_points:
            self._inside(path).mkdir(parents=True, exist_ok=True)
        command = [need("bwrap"), bind, self.root, "/", "--dev", "/dev", "--proc", "/proc"]
        command += ["--unshare-pid", "--die-with-parent", "--clearenv", "--chdir", self.workdir]
        for name, value in (self.env | variables).items():
            command += ["--setenv", name, value]
        return command

    def _inside(self, path):
        return self.root / Path(self.workdir, path).relative_to("/")
