"""Runs a rendered pod as a local process. Only its address, port and mount paths are changed."""

import math
import os
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.deploy.processes import free_port, running
from tests.roles.running import get

STREAMAGG = [Path(sys.executable).with_name("streamagg")]  # what the image's entrypoint runs


class Pod:
    def __init__(self, spec, folder, secrets):
        """Pods with one parent folder share their claims. `secrets` is {name: {key: text}}."""
        (self.container,) = spec["containers"]
        self.spec, self.name, self._secrets = spec, self.container["name"], secrets
        self.folder = folder
        folder.mkdir()
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        mounts = self.container["volumeMounts"]
        self.mounts = {m["mountPath"]: self._volume(volumes[m["name"]]) for m in mounts}

        (port,) = self.container["ports"]
        self.address = f"127.0.0.1:{(local := free_port())}"
        self._ports = {port["name"]: self.address}
        changes = {"0.0.0.0": "127.0.0.1", str(port["containerPort"]): str(local)}
        assert changes.keys() <= set(self.container["args"])
        self.arguments = [changes.get(word, word) for word in self.container["args"]]
        self.variables = {entry["name"]: self._value(entry) for entry in self.container["env"]}

    def passes(self, probe):
        request = self.container[f"{probe}Probe"]["httpGet"]
        return get(f"http://{self._ports[request['port']]}{request['path']}")[0] == 200

    @contextmanager
    def running(self, image=None):
        """In the development environment, or else in a `sandbox.Image`, where no path changes."""
        variables = self.variables | {"AWS_EC2_METADATA_DISABLED": "true"}
        if image:
            command, options = image.command(self.arguments, variables, self.mounts), {}
        else:
            scratch = str(self.mounts["/tmp"])
            env = {name: self._moved(value) for name, value in variables.items()}
            env |= {"PATH": os.defpath, "HOME": scratch, "TMPDIR": scratch}
            command, options = [*STREAMAGG, *self.arguments], {"env": env, "cwd": scratch}
        with running(command, self.folder / "log", **options) as self.process:
            yield self

    def wait_until_ready(self):
        probe = self.container["startupProbe"]
        allowed = probe["periodSeconds"] * probe["failureThreshold"]
        self.process.until(lambda: self.passes("startup"), allowed)
        self.process.until(lambda: self.passes("readiness"))

    def _volume(self, volume):
        claim = volume.get("persistentVolumeClaim")
        folder = self.folder.parent / claim["claimName"] if claim else self.folder / volume["name"]
        folder.mkdir(exist_ok=True)
        for source in volume.get("projected", {}).get("sources", []):
            secret = self._secrets[source["secret"]["name"]]
            for item in source["secret"]["items"]:
                (folder / item["path"]).write_text(secret[item["key"]])
        return folder

    def _value(self, entry):
        match entry:
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                return self._secrets[name][key]
            case {"valueFrom": {"resourceFieldRef": {"resource": "requests.cpu"}}}:
                return str(math.ceil(self.container["resources"]["requests"]["cpu"]))
        return entry["value"]

    def _moved(self, value):
        if not value.startswith("/"):
            return value
        (mount,) = (mount for mount in self.mounts if Path(value).is_relative_to(mount))
        return str(self.mounts[mount] / Path(value).relative_to(mount))
