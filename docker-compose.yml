name: vino

services:
  vino:
    build: .
    ports: ["127.0.0.1:8000:8000"]
    environment:
      VINO_REDIS_URL: redis://redis:6379
      # Inside its container the server must listen on every address. The port above is still loopback only.
      VINO_ALLOW_OPEN_BIND: "true"
      VINO_API_KEYS: ${VINO_API_KEYS:-}
    env_file:
      - {path: .env, required: false}
    volumes: ["models:/models"]
    depends_on:
      redis: {condition: service_healthy}
    cap_drop: [ALL]
    init: true
    stop_grace_period: 2m
    restart: unless-stopped

  redis:
    image: redis:7.2-alpine
    user: redis
    command: ["redis-server", "/etc/redis.conf"]
    volumes: ["banks:/data", "./docker/redis.conf:/etc/redis.conf:ro"]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 5m
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["metrics:/prometheus", "./docker/prometheus:/etc/prometheus:ro"]
    healthcheck:
      test: ["CMD", "wget", "-q", "--spider", "http://127.0.0.1:9090/-/ready"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/vino.json
    volumes:
      - ./docker/grafana/datasources.yml:/etc/grafana/provisioning/datasources/vino.yml:ro
      - ./docker/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/vino.yml:ro
      - ./docker/grafana/vino.json:/etc/grafana/dashboards/vino.json:ro
    healthcheck:
      test: ["CMD", "wget", "-q", "--spider", "http://127.0.0.1:3000/api/health"]
    restart: unless-stopped

volumes:
  banks:
  metrics:
  models:
