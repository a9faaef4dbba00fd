# tlsmedic, Prometheus and Grafana on one machine: docker compose up --build
# Every port is published on loopback only, and Grafana asks for no login.
name: tlsmedic

services:
  tlsmedic:
    build: ../..
    environment:
      TLSMEDIC_LISTEN: ":8899"
      TLSMEDIC_ADMIN: ":9899"
      # The name that Prometheus asks for.
      TLSMEDIC_ADMIN_HOST: tlsmedic
      # The ranges that Docker takes its networks from.
      TLSMEDIC_ALLOW_FROM: 172.16.0.0/12,192.168.0.0/16
    ports:
      - 127.0.0.1:8899:8899
      - 127.0.0.1:9899:9899
    volumes:
      - state:/var/lib/tlsmedic
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # tlsmedic drains for 25 s.
    stop_grace_period: 35s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tlsmedic.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/tlsmedic.yml:ro
      - ../grafana/tlsmedic.json:/etc/grafana/dashboards/tlsmedic.json:ro
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  state:
  prometheus:
