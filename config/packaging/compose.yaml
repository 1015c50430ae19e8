# herdless in front of an app. From the top of the repository:
#   docker compose -f config/packaging/compose.yaml up --build
services:
  app:  # stands in for yours
    image: python:3-slim
    command: python -m http.server 3000 --directory /usr/share/doc
  herdless:
    build: ../..
    ports: ["127.0.0.1:8080:8080"]
    environment:
      HERDLESS_ORIGIN: http://app:3000
      # HERDLESS_TTL: 30s  # also caches the answers that have no cache headers
    depends_on: [app]
    volumes: ["state:/var/lib/herdless"]
    stop_grace_period: 45s  # limits.drain_delay and drain_timeout, and time to write the snapshot
volumes:
  state:
