# WordPress. Set WP_HOME and WP_SITEURL to the address that visitors use, which is this proxy's. With TLS here or
# in front, wp-config.php must set $_SERVER['HTTPS'] = 'on' when X-Forwarded-Proto is https.
# An edit or a deletion shows within 120 s, and a changed theme or plugin file within 11 minutes.
# With a plugin that purges Varnish, such as Proxy Cache Purge or W3 Total Cache, an edit shows at once. Give the
# plugin this proxy's plain HTTP address. If WordPress is on another machine, add that machine to purge.allow.
# A deleted post can still show for 120 s, because Proxy Cache Purge 5.2 purges /?p=ID instead of its old address.
# If the theme calls wp_is_mobile(), add split_mobile: true to the defaults.
# The consent cookies of Cookiebot, CookieYes and Borlabs differ for each visitor, so they are ignored. If PHP code
# on your site reads one, add it to cookies.bypass.
purge:
  allow: [127.0.0.1, "::1"]

defaults:
  beta: auto
  ttl: 1m
  stale_while_revalidate: 1m
  # A feed keeps its ETag, and answers 304, after an older post is deleted.
  revalidate: false
  # WordPress answers 200 to any POST, so anyone could remove pages if a POST purged its URL.
  on_write: ignore
  query:
    bypass: [preview, preview_id, customize_changeset_uuid, unapproved, _wpnonce, doing_wp_cron,
             rest_route, graphql, wc-ajax, wc-api, add-to-cart, edd_action]
  headers:
    # Plugins have their own login cookies, and plugins and web servers often mark every page `public`. With Cookie
    # here, a request with a cookie that is not in cookies.ignore or cookies.key always bypasses the cache.
    key: [Cookie]
    # A request with a token, or with a WooCommerce cart in a header, bypasses the cache too. So does a request for
    # JSON, because plugins such as ActivityPub serve JSON at a page's own URL.
    bypass: [credentials, Woocommerce-Session, Cart-Token,
             "Accept: *application/json*", "Accept: *application/activity+json*", "Accept: *application/ld+json*"]
  cookies:
    # These cookies bypass the cache even if you set cookies.session. WordPress does not mark a page `private` when it
    # shows a password-protected post or a commenter's details.
    bypass: [wordpress_logged_in_*, wordpress_sec_*, wp-postpass_*, comment_author_*,
             wp_woocommerce_session_*, woocommerce_*, edd_*, PHPSESSID]
    # Plugins read these on the server to decide which trackers a page gets. They belong to the WP Consent API,
    # Complianz, Cookie Notice, Cookie Law Info and GDPR Cookie Compliance.
    key: [wp_consent_*, cmplz_marketing, cmplz_statistics, cmplz_preferences, cmplz_consented_services,
          cookie_notice_accepted, viewed_cookie_policy, cookielawinfo-checkbox-*, moove_gdpr_popup]

routes:
  # Plugins' APIs identify their callers by custom headers, such as Cart-Token, and send no cache headers.
  - {name: api, path: ["*/wp-json", "*/wp-json/*", "*/graphql", "*/graphql/*", "*/wc-api/*"], cache: false}
  - {name: index, path: /index.php*}
  # This matches every other PHP script, such as wp-login.php, wp-cron.php, xmlrpc.php and those of plugins.
  - {name: scripts, path: ["*.php*", "*/wp-admin", "*/wp-admin/*"], cache: false}
  # Cookies still count as credentials here, since membership plugins restrict uploads.
  - {name: uploads, path: "*/wp-content/uploads/*", revalidate: true}
  # These files are the same for everyone, but WordPress does not mark them `public`.
  - name: files
    path: ["*/wp-includes/*", "*/wp-content/themes/*", "*/wp-content/plugins/*"]
    ttl: 10m
    revalidate: true
    headers: {key: [], bypass: []}
    cookies: {session: [], bypass: []}

# Pages that release 0.2.0 stored stay valid although these names were added.
added_since_0_2: [graphql, wp_consent_*, cmplz_marketing, cmplz_statistics, cmplz_preferences,
                  cmplz_consented_services, cookie_notice_accepted, viewed_cookie_policy, cookielawinfo-checkbox-*,
                  moove_gdpr_popup]
