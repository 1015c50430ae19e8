# The image's configuration. Mount your own over /etc/herdless/herdless.yaml for routes.
listen: 0.0.0.0:8080
origin: ${HERDLESS_ORIGIN}
defaults:
  ttl: ${HERDLESS_TTL}
