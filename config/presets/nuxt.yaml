# Nuxt under `node .output/server/index.mjs`. A page is shared if a route rule gives it a lifetime, such as
#   routeRules: {'/news/**': {swr: 60}}
# Nitro 2 does not put a rule's `varies` in Vary, so add those headers to headers.key.
# Nuxt sends no purges. Visitors see an edit or a deletion within 20 s after Nuxt serves it.
# Do not set `ttl`. Pages and API routes without a rule send no Cache-Control, even if they are personal.
defaults:
  beta: auto
  max_ttl: 15s
  stale_while_revalidate: 5s
  stale_if_error: 5m  # without this, s-maxage forbids serving a stale page
  query:
    bypass: [preview]  # usePreviewMode() reads this parameter
  headers:
    # A cached page says s-maxage even if server middleware restricts it to members. So a request with a cookie that is
    # not in cookies.ignore bypasses the cache.
    key: [Cookie]
    # A request with a token bypasses the cache too. So does X-Nuxt-No-SSR, which makes Nuxt leave out a page's content.
    bypass: [credentials, X-Nuxt-No-SSR]

routes:
  # These files are the same for everyone, and have a content hash in their names. Only builds/latest.json changes:
  # it tells browsers of a new build, and says max-age=1.
  - name: static
    path: /_nuxt/*
    ttl_mode: fallback
    max_ttl: 365d
    stale_while_revalidate: 0s
    headers: {key: [], bypass: []}
    cookies: {session: []}
