# A JSON API. A request with Authorization, an API key or a cookie is never answered from another's copy,
# unless the API says `public`. A successful POST, PUT, PATCH or DELETE removes its own URL.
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
