"""A real Prometheus, set up from the chart's ServiceMonitor and PrometheusRule."""

import json
import time
from contextlib import contextmanager
from urllib.parse import urlencode

import yaml

from tests.deploy.processes import free_port, running
from tests.programs import need
from tests.roles.running import get


class Prometheus:
    def __init__(self):
        self.address, self._started = f"127.0.0.1:{free_port()}", time.time()

    def api(self, path, **parameters):
        status, body = get(f"http://{self.address}/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, body
        return json.loads(body)["data"]

    def now(self, query):
        return self.api("query", query=query)["result"]

    def history(self, query):
        """Every number that a graph of the query would show."""
        span = {"start": self._started, "end": time.time(), "step": 1}
        found = self.api("query_range", query=query, **span)["result"]
        return [float(value) for series in found for _, value in series["values"] if value != "NaN"]


@contextmanager
def scraping(addresses, monitor, rule, folder):
    (endpoint,) = monitor["spec"]["endpoints"]
    relabelings = [
        {key.replace("targetLabel", "target_label"): value for key, value in relabeling.items()}
        for relabeling in endpoint["relabelings"]
    ]
    scrape = {"job_name": "operator", "static_configs": [{"targets": addresses}]}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [scrape | {"relabel_configs": relabelings}],
    }
    (folder / "rules.yml").write_text(yaml.dump(rule["spec"]))
    (folder / "prometheus.yml").write_text(yaml.dump(config))
    server = Prometheus()
    command = [
        *(need("prometheus"), f"--config.file={folder}/prometheus.yml"),
        *(f"--storage.tsdb.path={folder}/tsdb", f"--web.listen-address={server.address}"),
    ]
    with running(command, folder / "prometheus.log") as process:
        process.until(lambda: get(f"http://{server.address}/-/ready")[0] == 200)
        yield server
