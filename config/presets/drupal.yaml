# Drupal 8 or later. Under Configuration > Development > Performance, set a maximum age, or no page is shared.
# In settings.php, set $settings['reverse_proxy'] = TRUE and list this proxy in 'reverse_proxy_addresses'.
# An edit shows at once with the Purge and Varnish purger modules, and otherwise within that maximum age. Point the
# purger at this proxy's plain HTTP listener. If Drupal runs on another machine, add that machine to purge.allow.
# Like Drupal's own page cache, this preset treats every visitor without a session alike. If a module signs people in
# or changes pages by a cookie of its own, add that cookie to cookies.bypass or cookies.key.
purge:
  allow: [127.0.0.1, "::1"]

defaults:
  beta: auto
  # Drupal answers 200 to any POST, so anyone could remove pages if a POST purged its URL. Drupal sends its own purges.
  on_write: ignore
  cookies:
    session: [SESS*, SSESS*, NO_CACHE]
    bypass: [SESS*, SSESS*, NO_CACHE]
  headers:
    # Basic authentication, OAuth and API keys sign a user in without a session.
    bypass: [credentials]
    response: {remove: [Cache-Tags, Purge-Cache-Tags, X-Drupal-Cache-Tags]}

routes:
  - name: scripts
    path: [/update.php*, /status.php, /core/*.php*]
    cache: false
  # These files are the same for everyone. Drupal serves private files from /system/files instead.
  - name: files
    path: [/core/*, /sites/*/files/*, /modules/contrib/*, /modules/custom/*, /themes/contrib/*, /themes/custom/*,
           /libraries/*.css, /libraries/*.js]
    ttl: 10m
    ttl_mode: fallback
    max_ttl: 10m  # Drupal's .htaccess allows a year, but Drupal does not purge a file that is replaced
    headers: {bypass: []}
    cookies: {session: [], bypass: []}
  - name: personal
    path: ["*/admin", "*/admin/*", "*/system/files/*", /flag/*, "*/ajax/*"]
    cache: false
  # Drupal sends the same max-age to proxies and browsers. It cannot purge browsers, so they must not keep pages.
  - {name: pages, path: "*", browser_ttl: 0s}
