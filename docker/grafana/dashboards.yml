apiVersion: 1
providers:
  - {name: vino, type: file, options: {path: /etc/grafana/dashboards}}
