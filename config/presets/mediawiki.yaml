# MediaWiki. In LocalSettings.php, with this proxy's plain HTTP address and your wiki's name:
#   $wgUseCdn = true;
#   $wgCdnServers = ['127.0.0.1:8080'];              // MediaWiki sends its purges here
#   $wgCdnServersNoPurge = ['127.0.0.1'];            // MediaWiki trusts X-Forwarded-For from here
#   $wgInternalServer = 'http://wiki.example.com';   // if $wgServer starts with https, repeat it here with http
# An edit, a deletion or an upload shows at once, and a changed template shows once the job queue has run.
# MediaWiki does not purge every URL. The API and index.php?... show an edit within 30 s. Other URLs can take
# 10 minutes, for example another spelling of a title, such as /wiki/C++ for /wiki/C%2B%2B.
# If the wiki or its job runner is on another machine, add that machine to purge.allow.
# If MobileFrontend detects phones, add split_mobile: true to the defaults.
purge:
  allow: [127.0.0.1, "::1"]

# This preset sets no ttl, so a page is shared only if MediaWiki marks it as cacheable. MediaWiki sends Vary: Cookie,
# so a request with any cookie that is not in cookies.ignore bypasses the cache.
defaults:
  beta: auto
  max_ttl: 10m
  stale_if_error: 5m
  # Last-Modified stays the same after a change to the sidebar, or a second edit in one second, so a 304 can be wrong.
  revalidate: false
  # MediaWiki answers 200 to any POST to an article, so a POST must not purge it. MediaWiki sends its own purges.
  on_write: ignore
  headers:
    # OAuth clients sign in with this header, and have no cookie.
    bypass: [Authorization]

routes:
  - {name: modules, path: "*/load.php", headers: {bypass: []}}
  - {name: scripts, path: ["*/index.php", "*/api.php", "*/rest.php/*"], max_ttl: 30s, browser_ttl: 0s}
  # Cookies still count as credentials here, since a private wiki may restrict its uploads.
  - name: uploads
    path: [/images/*, /w/images/*, /mediawiki/images/*]
    ttl: 10m
    not_found_ttl: 0s  # a thumbnail gets 404 until it is generated, and MediaWiki sends no purge then
    revalidate: true
    query: {keep: []}  # links to a file have a timestamp in the query, but MediaWiki purges the URL without it
  - name: files
    path: [/resources/*, /skins/*, /extensions/*, /w/resources/*, /w/skins/*, /w/extensions/*,
           /mediawiki/resources/*, /mediawiki/skins/*, /mediawiki/extensions/*]
    ttl: 10m
    revalidate: true
    headers: {bypass: []}
    cookies: {session: []}
  # MediaWiki's s-maxage is meant only for this proxy. A CDN in front gets no purges, so it must not keep pages.
  - {name: pages, path: "*", browser_ttl: 0s}
