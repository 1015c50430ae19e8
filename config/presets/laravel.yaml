# Laravel's `web` middleware sets a session cookie on every page, so none of those is shared. To share a page,
# put its route outside that group and give it the middleware `cache.headers:public;max_age=0;s_maxage=3600`.
# It then has no session, and so no @csrf or @auth. List this proxy in TrustProxies.
# Laravel sends no purges: an edit or a deletion shows within 20 s.
# Add no `ttl`: response()->file() and download() say `public`, whoever they are for.
defaults:
  beta: auto
  max_ttl: 15s
  stale_while_revalidate: 5s
  stale_if_error: 5m  # s-maxage would otherwise forbid it
  headers:
    key:
      # With this, nothing made for a token or a session is stored, even if it says `public`.
      # A visitor with a session still gets the pages that were made for strangers.
      - Authorization
      # Controllers answer these with a part of the page, and seldom say so in Vary.
      - X-Requested-With
      - HX-Request

routes:
  # Vite names these by their content. They are the same for everyone, but web servers seldom say so.
  - name: assets
    path: /build/assets/*
    ttl: 1h
    ttl_mode: fallback
    max_ttl: 1d
    cookies: {session: []}
