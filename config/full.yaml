# Every key, with its default. What is commented out is an example, and so is the one required key, origin.url.
# docs/configuration.md is the reference. ${NAME} in a value reads the environment.

# preset: wordpress                     # Loads the built-in settings for an app

mode: cache                             # With observe, herdless sends every request to the origin and measures what caching would do.

workers: auto                           # The number of worker threads

trusted_proxies: []                     # The addresses or networks of the proxies in front of herdless, such as 10.0.0.0/8

# acme_challenges: /var/lib/herdless-acme  # The web root from which herdless serves the challenges of certbot or lego

listen: 127.0.0.1:8080                  # The address on which herdless accepts clients, or a list of them
# listen:
#   - address: 127.0.0.1:8443           # The address and port to listen on
#     tls:                              # A certificate, or a list of them, with which this listener serves HTTPS (TLS 1.2 and 1.3)
#       - cert: cert.pem                # The PEM file with the certificate and its chain.
#         key: key.pem                  # The PEM file with the certificate's private key, which must not be encrypted.
#     http2: true                       # With true, the listener accepts HTTP/2 as well as HTTP/1.1
#     proxy_protocol: false             # With true, every connection must begin with a PROXY protocol header, version 1 or 2

# purge:                                # Lets apps send purge requests, such as PURGE and BAN, to the public port.
#   allow: [127.0.0.1]                  # The addresses or networks from which apps may purge
#   token: ${PURGE_TOKEN}               # A secret that lets an app purge from any address
#   soft: false                         # With true, visitors still get a page that an app has purged, until herdless has refreshed it.

origin:                                 # The app behind herdless
  url: http://127.0.0.1:3000            # The app's address, as http://host:port, https://host:port or unix:/path
  max_concurrency: 64                   # The maximum number of simultaneous requests to the origin
  max_queue: 10000                      # The maximum number of requests that wait in the origin's queue
  connect_timeout: 2s                   # How long herdless tries to connect to the origin
  response_timeout: 60s                 # How long herdless waits for the origin's response headers, and then for each further part of the body
  idle_timeout: 4s                      # How long herdless keeps an unused connection to the origin open
  reuse: safe                           # Which requests may reuse a connection to the origin
  # ca_file: ca.pem                     # A PEM file of the certificate authorities with which herdless verifies an https:// origin
  # tls_name: app.example.com           # The host name that an https:// origin's certificate must have
  verify: true                          # With false, herdless accepts any certificate from an https:// origin.

cache:                                  # Where herdless stores responses, and how much space they may take.
  max_memory: 256MiB                    # How much memory the cache may use
  max_object: 16MiB                     # The maximum size of a response body that herdless stores in memory
  # disk:                               # A disk cache, which holds more pages than memory does and keeps them through a restart.
  #   path: /var/cache/herdless         # The folder of the disk cache
  #   max_size: 10GiB                   # The maximum size of all the disk cache's files together
  snapshot: off                         # A file in which herdless saves the cached pages for the next start, or off
  snapshot_interval: 30s                # How often herdless updates the snapshot

limits:                                 # The limits on sizes, counts and waiting times.
  max_target: 16KiB                     # The maximum length of a request's path and query
  max_request_head: 64KiB               # The maximum size of a request's first line and headers together
  max_response_head: 256KiB             # The maximum size of the status line and headers of the origin's response
  max_fields: 500                       # The maximum number of headers in a request or response
  max_chunk_line: 4KiB                  # The maximum length of the line that gives a chunk's size in a chunked body
  max_trailers: 16KiB                   # The maximum size of the trailers that follow a body
  max_request_body: 64GiB               # The maximum size of a request's body
  max_variants: 64                      # The maximum number of copies of one URL, such as one for each value of a Vary header
  max_waiters: 50000                    # The maximum number of clients that wait for one shared fetch
  max_connections: 100000               # The maximum number of open client connections
  max_streams: 256                      # The maximum number of simultaneous requests on one HTTP/2 connection
  head_timeout: 10s                     # How long a client may take to send a request's first line and headers
  body_timeout: 60s                     # How long a client may pause while it sends a request's body
  send_timeout: 60s                     # How long a client may go without reading any of its response
  idle_timeout: 75s                     # How long a client's connection stays open between requests, like nginx's keepalive_timeout
  stream_timeout: 1h                    # How long an event stream or a WebSocket may be silent
  max_esi_depth: 5                      # How deeply ESI includes may be nested
  max_esi_includes: 1000                # The maximum number of ESI includes in one page, counting nested ones
  max_esi_bytes: 16MiB                  # The maximum size of an ESI page together with its fragments
  drain_delay: 0s                       # How long herdless keeps accepting requests after SIGTERM
  drain_timeout: 30s                    # How long herdless waits at shutdown for running requests to finish

admin:                                  # The admin API and the dashboard.
  listen: 127.0.0.1:9901                # The address of the admin API and the dashboard, or off
  # token: ${HERDLESS_TOKEN}            # The secret that callers of the admin API must send

# fleet:                                # Lets several herdless nodes share one cache through Redis.
#   url: redis://127.0.0.1:6379         # The Redis server through which the nodes share their cache
#   max_concurrency: off                # The maximum number of simultaneous requests to each origin from all nodes together
#   prefix: "herdless:"                 # The text that starts the name of every Redis key and channel
#   timeout: 100ms                      # How long a node waits for a reply from Redis
#   lease: 3s                           # How long a node's lock on a page lasts if that node dies while it fetches the page
#   ca_file: ca.pem                     # A PEM file of the certificate authorities with which herdless verifies a rediss:// server.
#   tls_name: cache.example.com         # The host name that every rediss:// server's certificate must have
#   cert: cert.pem                      # The PEM file with the client certificate that herdless presents to a rediss:// server
#   key: key.pem                        # The PEM file with the private key of fleet.cert.

log:                                    # The access log.
  access: stdout                        # Where herdless writes the access log: stdout, a file, or off for no log.
  format: json                          # The format of the access log

defaults:                               # The settings that every route inherits
  cache: true                           # With false, herdless sends every request to the origin and stores nothing.
  # ttl: 30s                            # How long a cached response stays fresh
  ttl_mode: override                    # Whether ttl or the origin's cache headers win
  not_found_ttl: 10s                    # For 404 and 410 responses, herdless uses this instead of ttl if it is shorter.
  heuristic: false                      # With true, herdless estimates a lifetime when neither the origin nor ttl gives one
  beta: 1                               # How early a cache hit may start a background refresh before the page expires
  early_window: 50%                     # An early refresh can start only in this last part of a page's lifetime.
  jitter: 10%                           # herdless shortens each lifetime by a random amount up to this percentage, so that pages do not all expire together.
  # stale_while_revalidate: 1m          # How long after a page expires herdless may serve it while refreshing it in the background
  # stale_if_error: 1h                  # How long after a page expires herdless may serve it when the origin fails or times out
  on_busy: wait                         # What a request does when its page is already being fetched and there is no usable copy
  wait_timeout: 60s                     # How long a client waits in the origin's queue, or for the response headers of a shared fetch
  max_concurrency: off                  # The maximum number of simultaneous requests from this route to its origin
  long_poll: false                      # Set this to true for long polling, where the origin holds requests open while it is idle
  on_write: purge                       # What a successful POST, PUT or DELETE does to the cached pages at its URL, Location and Content-Location
  revalidate: true                      # With false, herdless refreshes a page without If-None-Match or If-Modified-Since
  compress: true                        # With true, herdless fetches one uncompressed copy for all clients and compresses it itself
  # max_ttl: 1h                         # The maximum lifetime of a cached response, whether it comes from ttl or from the origin
  # browser_ttl: 5m                     # The max-age that herdless sends to clients with a shared page, however long the page has been in the cache.
  # redirect: https://example.com       # herdless redirects requests to this site or page with 301, or with 308 for a write such as a POST
  # error_page: down.html               # A file of up to 1 MiB that herdless sends as the body of its own 5xx errors
  split_mobile: false                   # With true, herdless keeps one copy of each page for phones and another for all other devices.
  esi: false                            # With true, herdless processes Edge Side Includes in responses whose Surrogate-Control header asks for that
  query:                                # How query parameters affect caching.
    # ignore: [utm_*, gclid, gclsrc, ...]  # Query parameters that do not change a page
    # ignore_also: [ref]                # More query parameters to ignore, in addition to those in query.ignore.
    bypass: []                          # A request that has one of these query parameters bypasses the cache.
    # keep: [page, q]                   # If this is set, herdless ignores every query parameter that is not listed here
    sort: false                         # With true, herdless sorts query parameters by name, so ?a=1&b=2 and ?b=2&a=1 share one copy
  headers:                              # How headers affect caching, and which headers herdless changes.
    # credentials: [Authorization, X-Api-Key, ...]  # Request headers that identify a person
    ignore: []                          # Request headers that do not change a page, in addition to the built-in ones
    bypass: []                          # A request with one of these headers bypasses the cache, even for a public page
    # forward: [Accept]                 # If this is set, a shared fetch leaves out the request headers that are not listed here
    key: []                             # herdless keeps a separate copy for each value of these request headers, as if the origin had named them in Vary.
    ignore_vary: []                     # Header names that herdless ignores in the origin's Vary, so that all their values share one copy.
    request:                            # Changes to the headers that the origin gets.
      remove: []                        # Headers that herdless removes from each request, so that neither the cache nor the origin sees them.
      set: {}                           # Headers that herdless sets on requests to the origin, replacing any that the client sent
    response:                           # Changes to the headers that clients get.
      remove: []                        # Headers that herdless removes from responses to clients
      set: {}                           # Headers that herdless sets on every response, replacing any that the origin sent
  cookies:                              # How cookies affect caching.
    # ignore: [_ga, _ga_*, _gat, ...]   # Cookies that do not change a page
    # ignore_also: [theme]              # More cookies to ignore, in addition to those in cookies.ignore.
    # session: [sessionid]              # The cookies that mean a visitor is signed in
    key: []                             # herdless keeps a separate copy for each value of these cookies, such as a language cookie
    bypass: []                          # A request with one of these cookies bypasses the cache, even for a public page.
    set_on_public: []                   # Cookies that a response may set and still be stored, if it says public or s-maxage

# routes:                               # A list of routes, of which a request uses the first that matches
#   - path: /news/*                     # The route matches requests whose path fits this pattern, or one in a list
#     host: example.com                 # The route matches requests whose host fits this pattern, or one in a list
#     scheme: any                       # The route matches only requests that the client made with this scheme.
#     name: news                        # The route's name in logs and metrics.

# warm:                                 # A list of pages that herdless keeps fresh even when nobody visits them.
#   - url: http://example.com/          # The full public URL of one page
#     sitemap: http://example.com/sitemap.xml  # The URL of a sitemap or sitemap index whose pages herdless warms
#     every: 1h                         # How often herdless fetches these pages
