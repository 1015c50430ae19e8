# Symfony says `private` unless a controller calls setSharedMaxAge(), and again if the session is then used.
# In the app, list this proxy in framework.trusted_proxies, and turn on framework.esi and framework.fragments:
# render_esi() then keeps a personal corner out of a shared page.
# An edit shows at once if the app purges (FOSHttpCache's Varnish client), and otherwise within the page's s-maxage.
# Add no `ttl`: a BinaryFileResponse says `public`, whoever it is for.

# Add the app's address if it runs on another machine.
purge:
  allow: [127.0.0.1, "::1"]

defaults:
  beta: auto
  esi: true
  stale_if_error: 5m  # s-maxage would otherwise forbid it
  headers:
    # Controllers answer these with a part of the page, and seldom say so in Vary.
    key: [X-Requested-With, Turbo-Frame]
    # FOSHttpCache trusts the proxy to set this, so a visitor must not.
    request: {remove: [X-User-Context-Hash]}
    # FOSHttpCache answers this at any URL with an empty body that says `public`, which must not become the page.
    bypass: ["Accept: *vnd.fos.user-context-hash*"]
    # These are meant for the proxy alone.
    response: {remove: [X-User-Context-Hash, X-Cache-Tags, xkey]}

routes:
  # The whole query is signed.
  - name: fragments
    path: /_fragment
    query: {ignore: [], sort: false}
  # From AssetMapper and Encore. They are the same for everyone, but web servers seldom say so.
  - name: assets
    path: [/assets/*.css, /assets/*.js, /build/*.css, /build/*.js]
    ttl: 1m
    ttl_mode: fallback
    cookies: {session: []}
