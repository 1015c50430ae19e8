# MediaWiki. In LocalSettings.php, with this proxy's plain HTTP address and your wiki's name:
#   $wgUseCdn = true;
#   $wgCdnServers = ['127.0.0.1:8080'];              // where purges go
#   $wgCdnServersNoPurge = ['127.0.0.1'];            // whose X-Forwarded-For names the editor
#   $wgInternalServer = 'http://wiki.example.com';   // if $wgServer is https: the same, with http
# An edit, a deletion or an upload shows at once, and a changed template once the job queue has run.
# URLs that MediaWiki does not purge follow within 30 s if they are index.php?... or the API, else within 10 minutes.
# Among those are other spellings of a title than its own, such as /wiki/C++ for /wiki/C%2B%2B.
# If the wiki or its job runner is on another machine, list that in purge.allow.
# If MobileFrontend detects phones, add split_mobile: true to the defaults.
purge:
  allow: [127.0.0.1, "::1"]

# There is no ttl: a page is shared only if MediaWiki says so. It says Vary: Cookie, so a visitor with any cookie
# outside cookies.ignore is passed on.
defaults:
  beta: auto
  max_ttl: 10m
  stale_if_error: 5m
  # Last-Modified misses a changed sidebar, and a second edit in the same second.
  revalidate: false
  # An article answers 200 to anyone's POST, and MediaWiki purges what really changed.
  on_write: ignore
  headers:
    # OAuth clients sign in with this, and have no cookie.
    bypass: [Authorization]

routes:
  - {name: modules, path: "*/load.php", headers: {bypass: []}}
  - {name: scripts, path: ["*/index.php", "*/api.php", "*/rest.php/*"], max_ttl: 30s, browser_ttl: 0s}
  # Cookies still count here, since a private wiki may guard its uploads.
  - name: uploads
    path: [/images/*, /w/images/*, /mediawiki/images/*]
    ttl: 10m
    not_found_ttl: 0s  # a thumbnail is missing until it is made, and no purge says when
    revalidate: true
    query: {keep: []}  # a file's page links to it with a timestamp, which the purge lacks
  - name: files
    path: [/resources/*, /skins/*, /extensions/*, /w/resources/*, /w/skins/*, /w/extensions/*,
           /mediawiki/resources/*, /mediawiki/skins/*, /mediawiki/extensions/*]
    ttl: 10m
    revalidate: true
    headers: {bypass: []}
    cookies: {session: []}
  # MediaWiki's s-maxage is meant for the one cache that it purges, and not for those further on.
  - {name: pages, path: "*", browser_ttl: 0s}
