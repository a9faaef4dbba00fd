apiVersion: 1
providers:
  - name: tlsmedic
    type: file
    options:
      path: /etc/grafana/dashboards
