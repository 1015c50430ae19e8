# The image's configuration. Mount your own over /etc/herdless/herdless.yaml for routes.
listen: 0.0.0.0:8080
origin: ${HERDLESS_ORIGIN}
cache:
  snapshot: cache.db  # in the working directory, /var/lib/herdless
defaults:
  ttl: ${HERDLESS_TTL:-off}
