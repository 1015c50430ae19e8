# Every key, with its default. What is commented out is an example, and so is the one required key, origin.url.
# docs/configuration.md is the reference. ${NAME} in a value reads the environment.

# preset: wordpress                     # Built-in settings for an app, beneath whatever this file writes

mode: cache                             # observe passes everything on, and measures what caching would do

workers: auto                           # Threads; auto is one for each processor that the process may use, within its cgroup's quota

trusted_proxies: []                     # Networks whose forwarding headers are believed, such as 10.0.0.0/8

# acme_challenges: /var/lib/herdless-acme  # The web root of certbot or lego

listen: 127.0.0.1:8080                  # Where clients connect: an address or a list
# listen:
#   - address: 127.0.0.1:8443           # The long form of an item
#     tls:                              # Makes it TLS 1.2 and 1.3
#       - cert: cert.pem                # A PEM file with the certificate and its chain
#         key: key.pem                  # A PEM file with its key, unencrypted
#     http2: true                       # Offers HTTP/2 beside HTTP/1.1: by ALPN with TLS, and by prior knowledge without
#     proxy_protocol: false             # true takes only connections from trusted_proxies that begin with a PROXY header, version 1 or 2

# purge:                                # PURGE, BAN and their kin on the public port
#   allow: [127.0.0.1]                  # The networks from which apps may purge
#   token: ${PURGE_TOKEN}               # Lets a purge in from anywhere, as X-Purge-Token
#   soft: false                         # true serves the pages that apps purge while they refresh

origin:                                 # The app; origin: URL is short for origin: {url: URL}
  url: http://127.0.0.1:3000            # http://host:port, https://host:port or unix:/path, or a list of replicas
  max_concurrency: 64                   # Requests at the origin at once, over all replicas, routes and workers
  max_queue: 10000                      # Requests that may wait for a slot
  connect_timeout: 2s                   # For all of the name's addresses together
  response_timeout: 60s                 # For the head, and for each silence in the body
  idle_timeout: 4s                      # How long an unused connection is kept; 0 keeps none
  reuse: safe                           # always also reuses connections for writes and their bodies
  # ca_file: ca.pem                     # The authorities that an https:// origin is checked against
  # tls_name: app.example.com           # The name that an https:// origin is asked for by SNI, and must prove
  verify: true                          # false accepts any certificate

cache:                                  # Memory and the disk
  max_memory: 256MiB                    # Keys, heads, indexes, markers, the purge log, bodies being filled and evicted bodies still being sent
  max_object: 16MiB                     # A larger body is relayed, or kept in slices on disk
  # disk:                               # A tier on disk, for what memory cannot hold and for restarts
  #   path: /var/cache/herdless         # A folder, which is made if its parent exists
  #   max_size: 10GiB                   # Of all its files together
  snapshot: off                         # A file that keeps memory's pages across restarts, where there is no disk
  snapshot_interval: 30s                # How often the snapshot is brought up to date, and the disk with pages that change more often than this

limits:                                 # Sizes, counts and timeouts
  max_target: 16KiB                     # Of a request: 414
  max_request_head: 64KiB               # From a client: 431
  max_response_head: 256KiB             # From the origin: 502
  max_fields: 500                       # In one head: 431, or 502 if it is the origin's
  max_chunk_line: 4KiB                  # In a body: 400, or 502 if it is the origin's
  max_trailers: 16KiB                   # After a body: 431, or 502 if it is the origin's
  max_request_body: 64GiB               # Of an upload: 413
  max_variants: 64                      # For one URL: the oldest copy goes, and further fetches are not shared
  max_waiters: 50000                    # For one flight: a stale copy, or 503
  max_connections: 100000               # From clients: 503
  max_streams: 256                      # On one HTTP/2 connection at once: the client is told, and further ones are refused
  head_timeout: 10s                     # To send a head: 408
  body_timeout: 60s                     # Silence in an upload: 408
  send_timeout: 60s                     # Reading nothing of a reply: closed
  idle_timeout: 75s                     # Between requests: closed, without a log line
  stream_timeout: 1h                    # Silence in an event stream or WebSocket: closed
  max_esi_depth: 5                      # Of fragments within fragments: the include fails
  max_esi_includes: 1000                # In one page, at all depths together: the include fails
  max_esi_bytes: 16MiB                  # Of one page with its fragments: the include fails, or 502
  drain_delay: 0s                       # How long it goes on serving after SIGTERM, while /readyz says 503
  drain_timeout: 30s                    # At shutdown: closed

admin:                                  # The API and the dashboard
  listen: 127.0.0.1:9901                # An address, or off
  # token: ${HERDLESS_TOKEN}            # Required unless the address is loopback

# fleet:                                # One cache for many nodes
#   url: redis://127.0.0.1:6379         # redis://[[user]:password@]host[:port][/database], redis+sentinel://host,host/master or redis+cluster://host,host, with rediss for TLS
#   max_concurrency: off                # Requests at each origin at once, from all nodes together
#   prefix: "herdless:"                 # Of every key and channel, so that sites can share a server
#   timeout: 100ms                      # For a reply, plus 50 ms for each megabyte
#   lease: 3s                           # The life of a lock on a page
#   ca_file: ca.pem                     # The authorities that rediss:// trusts
#   tls_name: cache.example.com         # The name that every rediss:// server must prove, for a cluster that announces addresses but has a certificate for a name
#   cert: cert.pem                      # A PEM file with the certificate that rediss:// shows, for a server with tls-auth-clients
#   key: key.pem                        # A PEM file with its key

log:                                    # The access log
  access: stdout                        # off, stdout or a file
  format: json                          # Of each line

defaults:                               # Inherited by every route, and used where none matches
  cache: true                           # false passes everything on
  # ttl: 30s                            # The lifetime of 200, 203, 204, 301, 308, 404 and 410
  ttl_mode: override                    # How ttl meets the origin's headers
  not_found_ttl: 10s                    # Upper bound on ttl for 404 and 410
  heuristic: false                      # Where nothing gives a lifetime, a tenth of the time since Last-Modified, up to a day
  beta: 1                               # XFetch: higher refreshes earlier, 0 never, and auto by each page's traffic and render time
  early_window: 50%                     # The last part of a lifetime in which XFetch may act
  jitter: 10%                           # Shortens each lifetime by a uniform share up to this
  # stale_while_revalidate: 1m          # How long an expired copy is served while it refreshes
  # stale_if_error: 1h                  # How long an expired copy stands in for a failure or a timeout
  on_busy: wait                         # With a fetch under way and no usable copy: wait, reject (503 with Retry-After) or fetch (no coalescing)
  wait_timeout: 60s                     # How long a client waits for a flight's head, or in the origin's queue
  max_concurrency: off                  # How many of its origin's slots this route may hold
  long_poll: false                      # true says that these requests wait at the origin without working
  on_write: purge                       # What a successful POST, PUT or DELETE does to its URL, Location and Content-Location
  revalidate: true                      # false refreshes without validators, for origins whose 304s are wrong
  compress: true                        # true fetches one unencoded copy for all clients, and compresses it once
  # max_ttl: 1h                         # A cap on any lifetime, and on the origin's stale-while-revalidate
  # browser_ttl: 5m                     # The max-age that clients are told of a shared page, whatever its age here
  # redirect: https://example.com       # Answers 301, or 308 to a write, with the request's path and query
  # error_page: down.html               # A file of up to 1 MiB for the body of herdless's own 5xx: HTML, or else .json or .txt
  split_mobile: false                   # true keeps one copy for phones and one for the rest
  esi: false                            # true fills in fragments where the origin's Surrogate-Control asks, and always on every HTML page too
  query:                                # Parameters
    # ignore: [utm_*, gclid, gclsrc, ...]  # Parameters left out of the key and of shared fetches
    # ignore_also: [ref]                # Adds to ignore
    bypass: []                          # Parameters whose presence bypasses the cache
    # keep: [page, q]                   # If set, all other parameters are ignored, in place of those of ignore
    sort: false                         # true orders parameters by name, in the key and in shared fetches
  headers:                              # Headers
    # credentials: [Authorization, X-Api-Key, ...]  # Headers that identify a person
    ignore: []                          # Request headers that do not change a page, beside the built-in ones
    bypass: []                          # A request with one of these headers bypasses the cache, even for a public page
    # forward: [Accept]                 # If set, a shared fetch sends only these and the ones in Vary
    key: []                             # Request headers that select a copy, as if the origin had named them in Vary
    ignore_vary: []                     # Names in the origin's Vary that select nothing
    request:                            # Changes on the way to the origin
      remove: []                        # Headers that neither the cache nor the origin sees
      set: {}                           # Headers that the origin gets in place of the client's
    response:                           # Changes on the way to the client
      remove: []                        # Headers that no client gets
      set: {}                           # Headers of every response, in place of the origin's
  cookies:                              # Cookies
    # ignore: [_ga, _ga_*, _gat, ...]   # Cookies that do not change a page
    # ignore_also: [theme]              # Adds to ignore
    # session: [sessionid]              # If set, even to [], only these are credentials and the rest are ignored
    key: []                             # Cookies that select a shared copy, such as a language
    bypass: []                          # Cookies that pass a request on, even for a public page
    set_on_public: []                   # A response that sets a cookie is normally not stored

# routes:                               # A list in which the first match wins, each item with any key of defaults
#   - path: /news/*                     # A pattern for the decoded path, without the query, or a list
#     host: example.com                 # A pattern for the host, or a list
#     scheme: any                       # The one that the client used
#     name: news                        # In logs and metrics

# warm:                                 # A list of pages to keep fresh
#   - url: http://example.com/          # One page
#     sitemap: http://example.com/sitemap.xml  # In place of url, the pages of a sitemap or a sitemap index
#     every: 1h                         # Fetch this often
