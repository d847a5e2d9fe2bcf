name: hermes
title: Hermes
basis: read
version: 0.20.0
programs: [hermes, hermes-agent, hermes_cli, hermes_cli.main]
launchers: [from hermes_cli.main import main]
settings: ~/.hermes/config.yaml

# HERMES_SESSION_ID, HERMES_AGENT and AI_AGENT mark nothing: the runtime's own installer has them too.
tools:
  - command: __hermes_ec=
  - command: -lic set +m;
  - env: HERMES_RPC_SOCKET
  - env: AGENT_BROWSER_SOCKET_DIR
helpers:
  - command: mcp_stdio_watchdog.py
  - command: mcp_death_supervisor.py

needs:
  - { host: api.telegram.org, note: the Telegram gateway, optional: true }

unasked:
  - what: installs Python packages on demand
    kind: package-install
    hosts: [pypi.org, files.pythonhosted.org]
    programs: [uv, pip]
    off: ["security.allow_lazy_installs: false"]
  - what: asks public DoH resolvers for the addresses of its messaging API
    kind: encrypted-dns
    hosts: [dns.google, cloudflare-dns.com]
    off: [HERMES_TELEGRAM_DISABLE_FALLBACK_IPS=true]
    note: On 0.20.0, also set TELEGRAM_FALLBACK_IPS.
  - what: dials built-in addresses of its messaging API
    kind: fallback-address
    hosts: [149.154.166.110, 149.154.167.220]
    standsFor: api.telegram.org
    off: [HERMES_TELEGRAM_DISABLE_FALLBACK_IPS=true]
    note: On 0.20.0, also set TELEGRAM_FALLBACK_IPS.
  - what: checks for updates
    kind: update-check
    hosts: [github.com]
    programs: [git]
    off: ["updates.check: false"]
    note: The setting exists only after 0.20.5.
  - what: downloads the tirith scanner
    kind: package-install
    hosts: [github.com]
    shared: true
    off: ["security.tirith_enabled: false"]
  - what: refreshes its model catalogue
    kind: update-check
    hosts: [hermes-agent.nousresearch.com, raw.githubusercontent.com]
    shared: true
    off: ["model_catalog.enabled: false"]
  - what: fetches third-party model lists
    kind: update-check
    hosts: [models.dev, openrouter.ai]
    shared: true
  - what: installs language servers
    kind: package-install
    hosts: [.npmjs.org, proxy.golang.org, sum.golang.org]
    programs: [npm, go]
    off: ["lsp.enabled: false"]
  - what: has another provider judge its goals
    kind: second-model
    note: Point auxiliary.goal_judge at the main provider.
  - what: calls a model in the background to write skills
    kind: second-model
    off:
      - "skills.creation_nudge_interval: 0"
      - "auxiliary.background_review.enabled: false"
      - "curator.enabled: false"

hooks:
  file: ~/.hermes/config.yaml
  lines: |
    hooks_auto_accept: true
    hooks:
      pre_tool_call:
        - command: outgate hook
      post_tool_call:
        - command: outgate hook
