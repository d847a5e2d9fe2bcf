name: gemini-cli
title: Gemini CLI
basis: seen
version: 0.72.0
programs: [gemini, "@google/gemini-cli"]
settings: ~/.gemini/settings.json

# GEMINI_CLI is on tools and MCP servers alike. A tool marker is looked for first, which leaves the servers.
tools:
  - env: GEMINI_CLI_IN_SHELL=1
helpers:
  - env: GEMINI_CLI=1
  - env: GEMINI_PROJECT_DIR

needs:
  - { host: generativelanguage.googleapis.com, note: the model }
  - { host: cloudcode-pa.googleapis.com, note: "the model, when signed in with Google", optional: true }
  - { host: oauth2.googleapis.com, note: signing in with Google, optional: true }

unasked:
  - what: sends usage statistics
    kind: telemetry
    hosts: [play.googleapis.com]
    off: ["privacy.usageStatisticsEnabled: false"]
  - what: checks for updates
    kind: update-check
    hosts: [.npmjs.org]
    shared: true
    off: ["general.enableAutoUpdateNotification: false"]

hooks:
  file: ~/.gemini/settings.json
  lines: |
    "hooks": {
      "BeforeAgent": [{ "hooks": [{ "type": "command", "command": "outgate hook" }] }],
      "BeforeTool": [{ "hooks": [{ "type": "command", "command": "outgate hook" }] }],
      "AfterTool": [{ "hooks": [{ "type": "command", "command": "outgate hook" }] }],
      "AfterAgent": [{ "hooks": [{ "type": "command", "command": "outgate hook" }] }]
    }
