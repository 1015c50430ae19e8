# WordPress. Set WP_HOME and WP_SITEURL to the address that visitors use, which is this proxy's.
listen: 127.0.0.1:8080
origin: http://127.0.0.1:8000

# Behind a load balancer that ends TLS, list it here, or logging in loops between http and https.
trusted_proxies: []

defaults:
  ttl: 1m
  stale_while_revalidate: 1m
  # A feed keeps its ETag, and answers 304, after an older post is deleted.
  revalidate: false
  query:
    bypass: [preview, customize_changeset_uuid, unapproved, _wpnonce, doing_wp_cron]
  cookies:
    # WordPress marks neither unlocked posts nor commenters' details as private, so this list is what
    # keeps them apart. Add the cookies of any plugin that changes a page for one visitor.
    session:
      - wordpress_logged_in_*
      - wordpress_sec_*
      - wp-postpass_*
      - comment_author_*
      - wp_woocommerce_session_*
      - woocommerce_*

# Files are the same for everyone, but WordPress does not say `public`.
x-files: &files
  ttl: 10m
  revalidate: true
  cookies: {session: []}

routes:
  - {path: /index.php*, name: index}
  # Any other script that is called by name: wp-login.php, wp-cron.php, xmlrpc.php and those of plugins.
  - {path: "*.php*", cache: false}
  - {path: /wp-admin*, cache: false}
  - {path: /wp-content/*, <<: *files}
  - {path: /wp-includes/*, <<: *files}
