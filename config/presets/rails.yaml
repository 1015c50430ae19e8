# Rails says `private` unless an action calls `expires_in 0, public: true, "s-maxage": 3600`. Such a page must not
# write to the session, so leave csrf_meta_tags and forms with a token out of it and its layout.
# Rails sends no purges: an edit or a deletion shows within 20 s.
defaults:
  beta: auto
  max_ttl: 15s
  stale_while_revalidate: 5s
  stale_if_error: 5m  # without this, s-maxage forbids serving a stale page
  # A mounted Rack app's response with Last-Modified says `no-cache` but not `private`. The app then answers 304 to
  # any visitor, so revalidation could give one visitor's page to another.
  revalidate: false
  headers:
    key:
      # Rails leaves a page `public` even if its layout shows the user's name, and each app names its session cookie
      # differently. With Cookie here, a request with a cookie that is not in cookies.ignore bypasses the cache.
      - Cookie
      # respond_to and Turbo choose the response's format by these headers, but the HTML page does not name them in Vary.
      - Accept
      - X-Requested-With
      - Turbo-Frame
    # A request with a token bypasses the cache too.
    bypass: [credentials]

routes:
  # These files have a content hash in their names, and are the same for everyone. The route does not match all of
  # /assets/*, because the app may have its own pages there.
  - name: assets
    path: [/assets/*.css, /assets/*.js, /assets/*.woff2, /packs/*.css, /packs/*.js, /vite/assets/*]
    ttl: 1h
    ttl_mode: fallback
    max_ttl: 1d
    revalidate: true
    cookies: {session: []}
    headers: {key: [], bypass: []}
