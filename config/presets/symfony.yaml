# Symfony marks a page `private` unless its controller calls setSharedMaxAge() and the page does not use the session.
# In the app, list this proxy in framework.trusted_proxies, and turn on framework.esi and framework.fragments.
# You can then use render_esi() for the personal part of a shared page.
# An edit shows at once if the app purges (FOSHttpCache's Varnish client), and otherwise within the page's s-maxage.
# Do not set `ttl`. A BinaryFileResponse marks even a private file `public`, so that file would be shared.

# Add the app's address if it runs on another machine.
purge:
  allow: [127.0.0.1, "::1"]

defaults:
  beta: auto
  esi: true
  stale_if_error: 5m  # without this, s-maxage forbids serving a stale page
  headers:
    # Controllers often send only a part of the page when a request has one of these, and seldom name them in Vary.
    key: [X-Requested-With, Turbo-Frame]
    # FOSHttpCache trusts the proxy to set this header, so visitors must not be able to send it.
    request: {remove: [X-User-Context-Hash]}
    # At any URL, FOSHttpCache answers this Accept with an empty `public` response, which must not be cached as the page.
    bypass: ["Accept: *vnd.fos.user-context-hash*"]
    # These are meant for the proxy alone.
    response: {remove: [X-User-Context-Hash, X-Cache-Tags, xkey]}

routes:
  # Symfony signs the whole query, so it must reach the app unchanged.
  - name: fragments
    path: /_fragment
    query: {ignore: [], sort: false}
  # AssetMapper and Encore build these files. They are the same for everyone, but are seldom marked `public`.
  - name: assets
    path: [/assets/*.css, /assets/*.js, /build/*.css, /build/*.js]
    ttl: 1m
    ttl_mode: fallback
    cookies: {session: []}
