# Magento 2 and Adobe Commerce. Choose Varnish as the caching application, and give Magento this proxy's plain HTTP
# address:
#   bin/magento config:set system/full_page_cache/caching_application 2
#   bin/magento setup:config:set --http-cache-hosts=127.0.0.1:8080
# An edit shows at once. If Magento or its cron job is on another machine, add that machine to purge.allow.
# If an extension sets a cookie on every page, nothing is shared until you add that cookie to cookies.set_on_public.
# If design exceptions give phones another theme, add split_mobile: true to the defaults.
purge:
  allow: [127.0.0.1, "::1"]

# This preset sets no ttl, so a page is shared only if Magento marks it `public`. Magento keeps customer data out of
# such a page, so visitors with a session share it too.
defaults:
  beta: auto
  esi: always  # Magento writes includes without Surrogate-Control
  stale_while_revalidate: 5m
  stale_if_error: 3d
  # A POST does not purge its URL or its redirect, since adding to the cart redirects to the product's page. Magento
  # sends its own purges.
  on_write: ignore
  query:
    sort: true
    ignore_also: [matomo_*, piwik_*, pk_keyword, hsa_*, _bta_*, trk_*, _ke, _kx, _branch_match_id, dm_i, ef_id, epik,
                  mkwid, pcrid, s_kwcid, ScCid]
  cookies:
    # X-Magento-Vary stands for the customer group, the currency and the store view. If it is wrong for the session,
    # Magento sets a new value, and herdless does not share that response.
    key: [X-Magento-Vary, store]
    set_on_public: [PHPSESSID, form_key, private_content_version, mage-messages]
  headers:
    bypass: ["Authorization: Bearer*"]  # the token of a customer or an integration
    response: {remove: [X-Magento-Tags, X-Magento-Debug]}

routes:
  # Each deploy puts a new version number in these files' paths. They are the same for everyone.
  - name: static
    path: [/static/version*, /pub/static/version*]
    cookies: {session: [], key: []}
  # Magento does not purge these when they change.
  - name: files
    path: [/static/*, /media/*, /pub/static/*, /pub/media/*, /health_check.php, /pub/health_check.php]
    cache: false
  - name: personal
    path: ["*/customer*", "*/checkout*", /rest/*, /soap/*]
    cache: false
    headers:
      # Magento's max-age is meant only for this proxy. A browser or a CDN that obeyed it would show the old prices
      # after a login. Unlike browser_ttl, this rule also covers responses that bypass the cache.
      response: &no_store
        set: {Cache-Control: "no-store, no-cache, must-revalidate, max-age=0"}
  # A GraphQL response says `public` and has no Vary, even if it holds one customer group's prices. A token or a session
  # selects that group. So a request bypasses the cache if it has a token, or a cookie that is not in cookies.ignore
  # or cookies.key.
  # For more hits, stop GraphQL from starting sessions: bin/magento config:set graphql/session/disable 1
  - name: graphql
    path: "*/graphql*"
    headers:
      key: [Store, Content-Currency, X-Magento-Cache-Id, Cookie]
      response: *no_store
  - name: pages
    path: "*"
    headers: {response: *no_store}
