# Every key, with its default unless the comment says "example". Only `origin` is required.
# docs/configuration.md is the reference. ${NAME} in a value reads the environment.

listen: 127.0.0.1:8080          # or a list; an item may be {address: ..., tls: {cert: ..., key: ...}}
workers: auto                   # one thread for each processor
trusted_proxies: []             # networks whose forwarding headers are believed, such as 10.0.0.0/8

origin:                         # short form: `origin: http://127.0.0.1:3000`
  url: http://127.0.0.1:3000    # example; http, https or unix:/path; one, or a list of replicas
  max_concurrency: 64           # requests at the origin at once, or auto
  max_queue: 10000              # requests waiting for it
  connect_timeout: 2s
  response_timeout: 60s         # for the head, and for each silence in the body
  idle_timeout: 4s              # how long an unused connection is kept
  # ca_file: ca.pem             # example; for https, in place of the system's authorities
  verify: true                  # whether an https origin must prove its name

cache:
  max_memory: 256MiB            # everything: keys, heads, bodies, fills under way
  max_object: 16MiB             # larger bodies are relayed and not stored
  # snapshot: cache.db          # example; keeps the cache across restarts
  snapshot_interval: 30s

admin:
  listen: 127.0.0.1:9901        # or off
  # token: ${HERDLESS_TOKEN}    # example; required unless the address is loopback

log:
  access: stdout                # off, stdout or a file
  format: json                  # or combined

# fleet:                        # example; shares pages, locks and purges with other nodes. See docs/fleet.md.
#   url: redis://127.0.0.1:6379 # or rediss://user:password@host:port/database
#   prefix: "herdless:"         # of every key, so that sites can share a server
#   timeout: 100ms              # after which this node goes on alone
#   lease: 3s                   # how soon another node takes over from one that dies in a render
#   ca_file: ca.pem             # example; for rediss://, in place of the system's authorities

limits:                         # docs/limits.md says what happens past each
  max_target: 16KiB
  max_request_head: 64KiB
  max_response_head: 256KiB
  max_fields: 500
  max_chunk_line: 4KiB
  max_trailers: 16KiB
  max_request_body: 64GiB
  max_variants: 64
  max_waiters: 50000
  max_connections: 100000
  head_timeout: 10s
  body_timeout: 60s
  send_timeout: 60s
  idle_timeout: 75s
  stream_timeout: 1h
  drain_timeout: 30s

defaults:                       # inherited by every route, and used where none matches
  cache: true
  ttl: 30s                      # example; with none, only the origin's headers make a page cacheable
  ttl_mode: override            # override, fallback or force
  not_found_ttl: 10s            # upper bound on ttl for 404 and 410
  heuristic: false              # guess a lifetime from Last-Modified where nothing gives one
  beta: 1.0                     # XFetch: higher refreshes earlier, 0 never
  early_window: 50%             # the last part of a lifetime in which XFetch may act
  jitter: 10%                   # shortens each lifetime by 0 to 10%
  # Writing either of these outranks the origin's own windows, and its must-revalidate.
  # stale_while_revalidate: 0s
  # stale_if_error: 5m
  on_busy: wait                 # with a fetch under way and no copy: wait, reject or fetch
  wait_timeout: 60s
  max_concurrency: off          # or how many of its origin's slots a route may hold
  long_poll: false              # true: these requests wait at the origin without working, and take no slot
  on_write: purge               # what a successful POST does to its URL and Location: purge, soft or ignore
  revalidate: true              # false for origins whose 304s are wrong
  compress: true                # gzip and Brotli from one render; false leaves encoding to the origin
  query:
    # ignore: [utm_*, gclid]    # example; replaces the built-in list of tracking parameters
    bypass: []                  # parameters whose presence bypasses the cache
  headers:
    # credentials: [Authorization, X-Api-Key]   # example; replaces the built-in list
    # forward: [Accept]         # example; a shared fetch sends only these and those in Vary
  cookies:
    # ignore: [_ga*, _fbp]      # example; replaces the built-in list of third parties' cookies
    # session: [sessionid]      # example; only these are credentials, and the rest are ignored
    key: []                     # cookies that select a shared variant, such as a language

routes:                         # examples; the first match wins
  - path: /account/*
    cache: false

  - path: /static/*             # `*` matches any characters, `/` included
    ttl: 1h
    cookies: {session: []}      # the same for everyone, logged in or not

  - name: news                  # in logs and metrics; the host and path by default
    host: "*.example.com"
    path: /news/*
    origin: http://127.0.0.1:3001
    ttl: 10s
    beta: 2
    stale_while_revalidate: 1m

warm:                           # examples
  - url: http://example.com/    # fetched at start, and again just before each expiry
  - {url: http://example.com/top, every: 10s}
  - {sitemap: http://example.com/sitemap.xml, every: 1h}
