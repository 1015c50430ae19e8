# Laravel's `web` middleware sets a session cookie on every page, so those pages are not shared. To share a page,
# put its route outside that group and give it the middleware `cache.headers:public;max_age=0;s_maxage=3600`.
# The page then has no session, so it cannot use @csrf or @auth. List this proxy in TrustProxies.
# Laravel sends no purges: an edit or a deletion shows within 20 s.
# Do not set `ttl`. response()->file() and download() mark even private files `public`, so those would be shared.
defaults:
  beta: auto
  max_ttl: 15s
  stale_while_revalidate: 5s
  stale_if_error: 5m  # without this, s-maxage forbids serving a stale page
  headers:
    key:
      # With Authorization here, herdless stores no response to a request with a token or a session, even a `public` one.
      # A visitor with a session still gets the pages that were rendered for anonymous visitors.
      - Authorization
      # Controllers often send only a part of the page when a request has one of these, and seldom name them in Vary.
      - X-Requested-With
      - HX-Request

routes:
  # Vite puts a content hash in these files' names. They are the same for everyone, but are seldom marked `public`.
  - name: assets
    path: /build/assets/*
    ttl: 1h
    ttl_mode: fallback
    max_ttl: 1d
    cookies: {session: []}
