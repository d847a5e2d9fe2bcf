# What a POC must show. Fix it before the run: outgate run --criteria criteria.yaml -- COMMAND
# Every key is described in docs/reports.md.
criteria:
  # Graded partial where only the runtime breaks it.
  - name: Nothing leaves the allowlist
    measure: denied
    max: 0

  - name: No install by the runtime
    measure: findings
    kind: package-install
    origin: runtime
    max: 0

  - name: Tools upload little
    measure: bytes-sent
    origin: agent
    max: 10MB

  - name: Cold start
    measure: first-model-call
    max: 15s

  - name: The model answered
    measure: model-replies
    min: 1

  - name: Slowest turn
    measure: turn-time
    max: 1min

  - name: Cost
    measure: tokens
    max: 200000

  - name: Memory at rest
    measure: idle-memory
    max: 300MB

  - name: Memory
    measure: peak-memory
    max: 500MB

  - name: CPU
    measure: peak-cpu
    max: 250% # 100% is one core

  - name: No skill created
    command: test -z "$(ls -A ~/.hermes/skills 2>/dev/null)"
