import json
import subprocess

import httpx
import yaml

from tests.support.pictures import add, detect
from tests.support.processes import ROOT, Process, eventually, free_port, program

FOLDER = ROOT / "docker/prometheus"


def test_promtool_accepts_the_config_and_rules():
    assert subprocess.run([program("promtool"), "check", "config", FOLDER / "prometheus.yml"]).returncode == 0


def test_prometheus_scrapes_under_composes_host_and_the_dashboard_has_data(start, tmp_path):
    server, port = start(), free_port()
    config = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
    config["global"]["scrape_interval"], config["rule_files"] = "200ms", [str(FOLDER / "alerts.yml")]
    # With the server as its proxy, Prometheus connects to loopback but sends Compose's `Host: vino:8000`.
    config["scrape_configs"][0]["proxy_url"] = server.url
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    options = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]
    panels = json.loads((ROOT / "docker/grafana/vino.json").read_text())["panels"]
    add(server.http, "a")

    def has_data(query):
        detect(server.http, "a", headers={"Cache-Control": "no-store"})
        query = query.replace("$__rate_interval", "1m")
        reply = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": query}, trust_env=False)
        return reply.is_success and any(row["value"][1] != "NaN" for row in reply.json()["data"]["result"])

    with Process(tmp_path, [program("prometheus"), *options, f"--web.listen-address=127.0.0.1:{port}"]):
        for query in ['up{instance="vino:8000"} == 1', *(t["expr"] for panel in panels for t in panel["targets"])]:
            assert eventually(lambda query=query: has_data(query))
