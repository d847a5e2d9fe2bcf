name: codex
title: Codex
basis: seen
version: 0.177.3
programs: [codex, "@openai/codex"]
settings: ~/.codex/config.toml

tools:
  - env: CODEX_TOOL_CALL_ID

needs:
  - { host: api.openai.com, note: the model }
  - { host: chatgpt.com, note: "the model, when signed in with ChatGPT", optional: true }
  - { host: auth.openai.com, note: signing in with ChatGPT, optional: true }

unasked:
  - what: syncs its plugin catalogue
    kind: update-check
    hosts: [github.com]
    programs: [git]
    off: [features.plugins=false]
  - what: checks for updates
    kind: update-check
    hosts: [api.github.com]
    paths: [/repos/openai/codex/releases/**]
    off: [check_for_update_on_startup=false]
  - what: syncs its plugin catalogue
    kind: update-check
    hosts: [api.github.com, chatgpt.com]
    off: [features.plugins=false]
  - what: sends usage metrics
    kind: telemetry
    hosts: [ab.chatgpt.com]
    off: [analytics.enabled=false]
  - what: fetches tips for its terminal interface
    kind: update-check
    hosts: [raw.githubusercontent.com]

hooks:
  file: ~/.codex/config.toml
  note: Codex runs a hook only once you have trusted it, with /hooks.
  lines: |
    [[hooks.PreToolUse]]
    hooks = [{ type = "command", command = "outgate hook" }]
    [[hooks.PostToolUse]]
    hooks = [{ type = "command", command = "outgate hook" }]
    [[hooks.Stop]]
    hooks = [{ type = "command", command = "outgate hook" }]
