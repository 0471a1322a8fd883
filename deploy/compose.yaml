# Two hubs behind nginx, on PostgreSQL and NATS. Untested: only its syntax has been checked. See docs/deploy.md.
name: farhand

x-hub: &hub
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    FARHAND_PUBLIC_URL: ${FARHAND_PUBLIC_URL:?}
    FARHAND_SECRET: ${FARHAND_SECRET:?}
    FARHAND_DATABASE: postgres://farhand:${POSTGRES_PASSWORD:?}@postgres/farhand
    FARHAND_NATS: nats://farhand:${NATS_PASSWORD:?}@nats:4222
    # Only nginx publishes a port, so nothing else on this network speaks for a caller.
    FARHAND_TRUST_PROXY: 172.30.74.0/24
    FARHAND_METRICS: 0.0.0.0:9433
  depends_on:
    postgres:
      condition: service_healthy
    nats:
      condition: service_started
  # Longer than --drain.
  stop_grace_period: 30s
  ulimits:
    nofile: 65536
  restart: unless-stopped

services:
  hub-1: *hub
  hub-2: *hub

  nginx:
    image: nginx:stable
    ports: ["443:443"]
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
      - ./tls:/etc/nginx/tls:ro
    depends_on: [hub-1, hub-2]
    ulimits:
      nofile: 65536
    restart: unless-stopped

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: farhand
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=farhand]
      interval: 5s
    restart: unless-stopped

  nats:
    image: nats:2
    command: [--user, farhand, --pass, "${NATS_PASSWORD:?}"]
    restart: unless-stopped

networks:
  default:
    ipam:
      config:
        - subnet: 172.30.74.0/24

volumes:
  postgres:
