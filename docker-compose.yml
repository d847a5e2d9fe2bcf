# An agent whose only way out is outgate. See docs/deploy.md.
#
#   echo "OUTGATE_ADMIN_TOKEN=$(openssl rand -hex 16)" > .env
#   docker compose up --build                         # dashboard at http://127.0.0.1:3129
#   docker compose --profile monitoring up --build    # and Prometheus at :9090, Grafana at :3000
name: outgate

x-confined: &confined
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

services:
  agent:
    <<: *confined
    build: deploy/compose/example-agent # Replace this line with yours, such as `image: my-agent`.
    network_mode: service:firewall
    environment:
      HTTPS_PROXY: &proxy http://172.30.53.66:3128
      HTTP_PROXY: *proxy
      https_proxy: *proxy
      http_proxy: *proxy
      NO_PROXY: &no-proxy localhost,127.0.0.1
      no_proxy: *no-proxy
      NODE_USE_ENV_PROXY: "1"
    depends_on:
      firewall: { condition: service_healthy }
      outgate: { condition: service_healthy }

  # The agent's network and its packet rules. An internal network alone leaves the host within reach, and with it the
  # host's services and Podman's resolver, which forwards any name.
  firewall:
    <<: *confined
    build: deploy/compose/firewall
    cap_add: [NET_ADMIN]
    read_only: true
    networks: [inside]
    dns: [172.30.53.66]
    environment:
      RULES: |
        table inet outgate {
          chain dns {
            type nat hook output priority -90
            ip daddr != 127.0.0.0/8 meta l4proto { tcp, udp } th dport 53 dnat ip to 172.30.53.66
          }
          chain egress {
            type filter hook output priority 0; policy drop
            oif lo accept
            ip daddr { 172.30.53.66, 172.30.53.80/28 } accept
            meta l4proto tcp reject with tcp reset
            reject
          }
        }

  outgate:
    <<: *confined
    build: .
    image: localhost/outgate
    read_only: true
    restart: unless-stopped
    # Each decision is a log line, and an agent must not be able to fill the host's disk.
    logging: { driver: json-file, options: { max-size: 50m, max-file: "4" } }
    sysctls:
      net.ipv4.ip_unprivileged_port_start: 53
      # The only container on both networks must not route between them.
      net.ipv4.ip_forward: 0
      # Linux answers for all its addresses on every link, which would offer the admin port to the agent.
      net.ipv4.conf.all.arp_ignore: 1
    networks:
      inside: { ipv4_address: 172.30.53.66 }
      outside: { ipv4_address: 172.30.53.130 }
    environment:
      OUTGATE_POLICY: /etc/outgate/outgate.yaml
      OUTGATE_PROXY: 172.30.53.66:3128
      OUTGATE_AGENT_PROXY: 172.30.53.66:3130
      OUTGATE_RUNTIME_PROXY: 172.30.53.66:3131
      # Each client is an agent's runtime, so what it does before its model has answered is the runtime's doing.
      OUTGATE_REMOTE_RUNTIMES: "true"
      OUTGATE_DNS: 172.30.53.66:53
      # On the outside network alone, to which the agent has no route.
      OUTGATE_ADMIN: 172.30.53.130:3129
      OUTGATE_ADMIN_TOKEN: ${OUTGATE_ADMIN_TOKEN:?choose a password for the dashboard, as the top of docker-compose.yml shows}
    ports: ["127.0.0.1:3129:3129"]
    volumes:
      # The folder, not the file: an editor saves by replacing the file, which a file mount would never see.
      - ./deploy/compose/policy:/etc/outgate:ro
      - store:/data

  prometheus:
    <<: *confined
    profiles: [monitoring]
    image: docker.io/prom/prometheus:v3.5.0
    networks: [outside]
    ports: ["127.0.0.1:9090:9090"]
    secrets: [admin-token]
    volumes:
      - ./deploy/monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    profiles: [monitoring]
    image: docker.io/grafana/grafana:12.1.0
    networks: [outside]
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${OUTGATE_ADMIN_TOKEN}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/outgate.json
      # These turn off the requests that Grafana would make unasked.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    volumes:
      - ./deploy/monitoring/grafana:/etc/grafana/provisioning:ro

# If 172.30.53.* is taken on your network, replace it here and in deploy/compose/policy/outgate.yaml.
# The fixed addresses lie outside `ip_range`, so that no container that starts earlier can take them.
networks:
  inside:
    internal: true
    ipam:
      config: [{ subnet: 172.30.53.64/27, ip_range: 172.30.53.80/28, gateway: 172.30.53.65 }]
  outside:
    ipam:
      config: [{ subnet: 172.30.53.128/27, ip_range: 172.30.53.144/28, gateway: 172.30.53.129 }]

volumes:
  store:
  prometheus:

secrets:
  admin-token:
    environment: OUTGATE_ADMIN_TOKEN
