# Turns TLS inspection on. The authority's key stays on the store volume, which the agent never mounts.
services:
  # Makes the authority on first use, and writes the bundles that hold its certificate.
  trust:
    build: .
    image: localhost/outgate
    command: [env, --trust-dir, /trust]
    network_mode: none
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    volumes:
      - store:/data
      - trust:/trust

  outgate:
    environment:
      OUTGATE_INSPECT: "true"
    depends_on:
      trust: { condition: service_completed_successfully }

  agent:
    env_file: deploy/trust.env
    volumes:
      - trust:/trust:ro

volumes:
  trust:
