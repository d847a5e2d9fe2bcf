FROM docker.io/library/debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends nftables && rm -rf /var/lib/apt/lists/*
# The agent starts only once this passes, so it never runs without the rules.
HEALTHCHECK --interval=5s CMD ["nft", "list", "table", "inet", "outgate"]
# The container only has to stay alive, because the agent's network namespace is its own.
STOPSIGNAL SIGKILL
CMD ["sh", "-ec", "nft \"$RULES\"; exec sleep infinity"]
