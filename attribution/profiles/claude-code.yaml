name: claude-code
title: Claude Code
basis: seen
version: 2.1.358
programs: [claude, "@anthropic-ai/claude-code", claude/versions]
settings: ~/.claude/settings.json

# Hooks share CLAUDE_CODE_CHILD_SESSION with tools. CLAUDECODE is on MCP servers too, and marks nothing.
tools:
  - env: CLAUDE_CODE_CHILD_SESSION=1
    unless: CLAUDE_PROJECT_DIR
helpers:
  - env: CLAUDE_PROJECT_DIR

needs:
  - { host: api.anthropic.com, note: the model }
  - { host: platform.claude.com, note: "signing in, and refreshing the token", optional: true }
  - { host: claude.ai, note: signing in with a Claude account, optional: true }
  - { host: mcp-proxy.anthropic.com, note: "the account's connectors, which are on by default", optional: true }

unasked:
  - what: sends usage reports to its model's host
    kind: telemetry
    hosts: [api.anthropic.com]
    paths: [/api/event_logging/**]
    off: [CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1]
  - what: sends usage and error reports
    kind: telemetry
    hosts: [http-intake.logs.us5.datadoghq.com, browser-intake-us5-datadoghq.com]
    off: [CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1]
  - what: checks for updates
    kind: update-check
    hosts: [downloads.claude.ai]
    off: [CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1]
  - what: updates itself
    kind: package-install
    hosts: [.npmjs.org]
    programs: [npm]
    off: [CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1]
  - what: installs its plugin marketplace
    kind: package-install
    hosts: [github.com]
    programs: [git, ssh]
    off: [CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1, CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1]

hooks:
  file: ~/.claude/settings.json
  lines: |
    "hooks": {
      "UserPromptSubmit": [{ "hooks": [{ "type": "command", "command": "outgate hook" }] }],
      "PreToolUse": [{ "hooks": [{ "type": "command", "command": "outgate hook" }] }],
      "PostToolUse": [{ "hooks": [{ "type": "command", "command": "outgate hook" }] }],
      "PostToolUseFailure": [{ "hooks": [{ "type": "command", "command": "outgate hook" }] }],
      "Stop": [{ "hooks": [{ "type": "command", "command": "outgate hook" }] }]
    }
