# Nuxt under `node .output/server/index.mjs`. A page is shared if a route rule gives it a lifetime, such as
#   routeRules: {'/news/**': {swr: 60}}
# Nitro 2 does not put a rule's `varies` in Vary, so add those headers to headers.key.
# Nuxt sends no purges: once it has an edit or a deletion, that shows within 20 s.
# Add no `ttl`: pages and API routes without a rule send no Cache-Control, whoever they are for.
defaults:
  beta: auto
  max_ttl: 15s
  stale_while_revalidate: 5s
  stale_if_error: 5m  # s-maxage would otherwise forbid it
  query:
    bypass: [preview]  # usePreviewMode()
  headers:
    # A cached page says s-maxage even if server middleware restricts it to members. So a request with a cookie that is
    # not in cookies.ignore bypasses the cache.
    key: [Cookie]
    # So does one with a token, or with X-Nuxt-No-SSR, for which Nuxt sends a page without its content.
    bypass: [credentials, X-Nuxt-No-SSR]

routes:
  # These are the same for everyone, and named by their content. The exception is builds/latest.json, which tells
  # browsers of a new build and says max-age=1.
  - name: static
    path: /_nuxt/*
    ttl_mode: fallback
    max_ttl: 365d
    stale_while_revalidate: 0s
    headers: {key: [], bypass: []}
    cookies: {session: []}
