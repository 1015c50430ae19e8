# Rails says `private` unless an action calls `expires_in 0, public: true, "s-maxage": 3600`. Such a page must not
# write to the session, so leave csrf_meta_tags and forms with a token out of it and its layout.
# Rails sends no purges: an edit or a deletion shows within 20 s.
defaults:
  beta: auto
  max_ttl: 15s
  stale_while_revalidate: 5s
  stale_if_error: 5m  # s-maxage would otherwise forbid it
  # A mounted Rack app's answer with Last-Modified is only `no-cache`, and earns a 304 whoever it was made for.
  revalidate: false
  headers:
    key:
      # Rails leaves a page `public` when its layout greets the user, and each app has its own name for the session.
      # With this, whoever has a cookie that is not in cookies.ignore is passed on.
      - Cookie
      # respond_to and Turbo pick a form by these, and the page for a browser does not say so in Vary.
      - Accept
      - X-Requested-With
      - Turbo-Frame
    # Whoever has a token is passed on too.
    bypass: [credentials]

routes:
  # Named by their content, and the same for everyone. Not all of /assets/*, which may be a resource of the app's.
  - name: assets
    path: [/assets/*.css, /assets/*.js, /assets/*.woff2, /packs/*.css, /packs/*.js, /vite/assets/*]
    ttl: 1h
    ttl_mode: fallback
    max_ttl: 1d
    revalidate: true
    cookies: {session: []}
    headers: {key: [], bypass: []}
