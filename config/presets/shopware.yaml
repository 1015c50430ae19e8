# Shopware 6.6 or later. In config/packages/shopware.yaml, with this proxy's plain HTTP address:
#   shopware:
#     http_cache:
#       reverse_proxy: {enabled: true, hosts: ["http://127.0.0.1:8080"]}
# In 6.6, add use_varnish_xkey: true there. List this proxy in Symfony's trusted proxies.
# An edit shows when Shopware purges it. If the shop or its workers are on another machine, add that machine to purge.allow.
# If a plugin sets a cookie on every page, nothing is shared until you add that cookie to cookies.set_on_public.
purge:
  allow: [127.0.0.1, "::1"]

# This preset sets no ttl, so a page is shared only if Shopware marks it `public`. Visitors with a session share it too.
defaults:
  beta: auto
  esi: true
  stale_while_revalidate: 5m
  stale_if_error: 3d
  # A POST does not purge its URL, since Shopware sends its own purges.
  on_write: ignore
  query:
    sort: true
    ignore_also: [matomo_*, piwik_*, pk_keyword, hsa_*, _bta_*, trk_*, _ke, _kx, _branch_match_id, dm_i, ef_id, epik,
                  mkwid, pcrid, s_kwcid, ScCid]
  cookies:
    # This cookie stands for the prices and rules that apply to a visitor. If it is wrong for the session, Shopware sets
    # a new value, and herdless does not share that response.
    key: [sw-cache-hash]
    # Before 6.8, sw-states marks a login or a filled cart, and sw-currency a chosen currency. The currency itself is in
    # the session, which a background refresh does not send, so sw-currency cannot select a copy.
    bypass: [sw-states, sw-currency]
    # Shopware starts a session for every visitor who has none.
    set_on_public: [session-*]
  headers:
    # Older releases do not name these in Vary.
    key: [sw-cache-hash, sw-language-id, sw-currency-id]
    bypass: [Authorization]
    response: {remove: [xkey, sw-invalidation-states, sw-dynamic-cache-bypass]}

routes:
  # These are the same for everyone, and browsers keep them as long as the web server says.
  - name: files
    path: [/theme/*, /media/*, /thumbnail/*, /bundles/*]
    ttl: 2m
    ttl_mode: fallback
    headers: {key: []}
    cookies: {session: [], key: [], bypass: []}
  # The Store API carries the visitor's cart in the header sw-context-token, in requests and in responses.
  - {name: api, path: [/api, /api/*, /store-api/*, /admin, /admin/*], cache: false}
  - name: personal
    path: ["*/checkout", "*/checkout/*", "*/account", "*/account/*"]
    cache: false
    headers:
      # Shopware's s-maxage is meant only for this proxy. A CDN that obeyed it would not keep a copy for each
      # sw-cache-hash. Unlike browser_ttl, this rule also covers responses that bypass the cache.
      response: &no_store
        set: {Cache-Control: "no-store, no-cache, must-revalidate, max-age=0"}
  - name: pages
    path: "*"
    headers: {response: *no_store}
