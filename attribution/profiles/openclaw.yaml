name: openclaw
title: OpenClaw
basis: seen
version: 2026.9.6
programs: [openclaw, openclaw-gateway]
settings: ~/.openclaw/openclaw.json

tools:
  - env: OPENCLAW_SHELL=exec

needs:
  - { host: api.telegram.org, note: the Telegram channel, optional: true }

unasked:
  - what: checks for updates at each start
    kind: update-check
    hosts: [telemetry.openclaw.ai]
    off: ["update.checkOnStart: false"]
  - what: refreshes its model catalogue
    kind: update-check
    hosts: [catalog.openclaw.ai]
    off: ["models.catalogRefresh.enabled: false"]
  - what: fetches its catalogue of plugins and skills
    kind: update-check
    hosts: [clawhub.ai]
  - what: dials a built-in address of its messaging API
    kind: fallback-address
    hosts: [149.154.167.220]
    standsFor: api.telegram.org
