# A hub. Untested: no container engine has built it. Build from the repository's root:
#   docker build -f deploy/Dockerfile -t farhand .
FROM node:20-bookworm-slim AS build
WORKDIR /src
COPY . .
RUN npm ci --ignore-scripts && npm pack

FROM node:20-bookworm-slim
RUN --mount=from=build,source=/src,target=/src \
    npm install --global /src/farhand-*.tgz && npm cache clean --force && install -d -o node -g node /data
USER node
ENV FARHAND_HOME=/data FARHAND_HOST=0.0.0.0 FARHAND_LOG_FORMAT=json
VOLUME /data
EXPOSE 7433
HEALTHCHECK --interval=10s CMD ["node", "-e", "fetch('http://127.0.0.1:7433/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["farhand"]
CMD ["hub"]
