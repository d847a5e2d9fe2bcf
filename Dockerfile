FROM docker.io/library/node:24-bookworm-slim AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
# Packing builds, and picks the same files that the npm package has.
RUN npm pack --silent \
 && tar -xzf outgate-*.tgz \
 && npm prune --omit=dev --ignore-scripts --no-audit --no-fund \
 && mv node_modules package/

FROM docker.io/library/node:24-bookworm-slim
COPY --from=build /source/package /opt/outgate
# A new volume takes its owner from these folders. Nothing else is written to, so the root can be read-only.
RUN ln -s /opt/outgate/dist/cli/main.js /usr/local/bin/outgate \
 && mkdir -m 700 /data \
 && mkdir /trust \
 && chown 10053:10053 /data /trust
# Numeric, so that Kubernetes can tell that it is not root.
USER 10053:10053
ENV OUTGATE_DATA=/data OUTGATE_ADMIN=127.0.0.1:3129
VOLUME /data
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
  CMD ["node", "-e", "fetch(`http://${process.env.OUTGATE_ADMIN}/healthz`).then((reply) => process.exit(reply.ok ? 0 : 1))"]
ENTRYPOINT ["outgate"]
CMD ["serve"]
