# A JSON API. A request with Authorization, an API key or a cookie gets a cached response only if the API marked it
# `public` or `s-maxage`. A successful POST, PUT, PATCH or DELETE purges its own URL.
listen: 127.0.0.1:8080
origin:
  url: http://127.0.0.1:8000
  max_concurrency: auto

defaults:
  ttl: 5s
  ttl_mode: fallback  # the API's own max-age wins
  not_found_ttl: 1s
  stale_if_error: 1m
  wait_timeout: 10s
  query:
    ignore: []  # to an API, every parameter may matter
    bypass: [access_token, api_key]
