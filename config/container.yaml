# The image's configuration. To add routes, mount your own file at /etc/herdless/herdless.yaml.
listen: 0.0.0.0:8080
origin: ${HERDLESS_ORIGIN}
cache:
  snapshot: cache.db  # in the working directory, /var/lib/herdless
defaults:
  ttl: ${HERDLESS_TTL:-off}
