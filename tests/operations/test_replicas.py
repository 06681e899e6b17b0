import httpx

from tests.support.processes import ROOT, Process, eventually, free_port, program
from tests.support.writers import assert_intact, writing


def test_a_replica_killed_behind_nginx_loses_no_write(start, own_redis, tmp_path):
    first, second, port = start(redis_url=own_redis.url), start(redis_url=own_redis.url), free_port()
    site = (ROOT / "docker/nginx.conf").read_text().replace("listen 8080", f"listen 127.0.0.1:{port}")
    site = site.replace("vino-1:8000", f"127.0.0.1:{first.port}").replace("vino-2:8000", f"127.0.0.1:{second.port}")
    folders = " ".join(
        f"{name}_temp_path {tmp_path}/{name};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    config = tmp_path / "nginx.conf"
    config.write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} "
        f"http {{ access_log {tmp_path}/access.log; {folders}\n{site} }}"
    )
    http = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)
    with Process(tmp_path, [program("nginx", "/usr/sbin/nginx"), "-e", "stderr", "-c", config]):
        eventually(lambda: http.get("/readyz").is_success)
        with writing(http) as acknowledged:
            eventually(lambda: all(replica.metric("vino_batch_size_sum") > 10 for replica in (first, second)))
            first.kill()
            before = len(acknowledged)
            eventually(lambda: len(acknowledged) > before + 40)
        assert_intact(http, acknowledged)
    assert {line.split()[8] for line in (tmp_path / "access.log").read_text().splitlines()} == {"200"}
