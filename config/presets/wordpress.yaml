# WordPress. Set WP_HOME and WP_SITEURL to the address that visitors use, which is this proxy's. With TLS here or
# in front, wp-config.php must set $_SERVER['HTTPS'] = 'on' when X-Forwarded-Proto is https.
# An edit or a deletion shows within 120 s, and a changed theme or plugin file within 11 minutes.
# With a plugin that purges Varnish, such as Proxy Cache Purge or W3 Total Cache, an edit shows at once. Give the
# plugin this proxy's plain HTTP address, and if WordPress is on another machine, list that in purge.allow.
# A deleted post can still take the 120 s: Proxy Cache Purge 5.2 purges /?p=ID for it, and not its old address.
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
  # Any page answers 200 to anyone's POST.
  on_write: ignore
  query:
    bypass: [preview, preview_id, customize_changeset_uuid, unapproved, _wpnonce, doing_wp_cron,
             rest_route, graphql, wc-ajax, wc-api, add-to-cart, edd_action]
  headers:
    # Plugins have cookies of their own, and they and web servers often mark every page as public.
    # So whoever has a cookie outside cookies.ignore is passed on, whatever the page says.
    key: [Cookie]
    # So is whoever has a token, or a WooCommerce cart in a header. Plugins such as ActivityPub answer a page's own
    # URL with JSON when Accept asks for it.
    bypass: [credentials, Woocommerce-Session, Cart-Token,
             "Accept: *application/json*", "Accept: *application/activity+json*", "Accept: *application/ld+json*"]
  cookies:
    # These hold even if you write cookies.session. WordPress marks neither unlocked posts nor commenters'
    # details as private.
    bypass: [wordpress_logged_in_*, wordpress_sec_*, wp-postpass_*, comment_author_*,
             wp_woocommerce_session_*, woocommerce_*, edd_*, PHPSESSID]
    # Plugins read these on the server to decide which trackers a page gets. They belong to the WP Consent API,
    # Complianz, Cookie Notice, Cookie Law Info and GDPR Cookie Compliance.
    key: [wp_consent_*, cmplz_marketing, cmplz_statistics, cmplz_preferences, cmplz_consented_services,
          cookie_notice_accepted, viewed_cookie_policy, cookielawinfo-checkbox-*, moove_gdpr_popup]

routes:
  # Plugins' APIs know their callers by headers of their own, such as Cart-Token, and send no cache headers.
  - {name: api, path: ["*/wp-json", "*/wp-json/*", "*/graphql", "*/graphql/*", "*/wc-api/*"], cache: false}
  - {name: index, path: /index.php*}
  # Any other script that is called by name: wp-login.php, wp-cron.php, xmlrpc.php and those of plugins.
  - {name: scripts, path: ["*.php*", "*/wp-admin", "*/wp-admin/*"], cache: false}
  # Cookies still count here, since membership plugins guard uploads.
  - {name: uploads, path: "*/wp-content/uploads/*", revalidate: true}
  # These are the same for everyone, but WordPress does not say so.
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
