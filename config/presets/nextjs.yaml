# Next.js under `next start` needs no changes. Its static and ISR pages are shared. Dynamic pages are not, nor are
# route handlers that send no Cache-Control. If middleware picks a page by a header, such as Accept-Language,
# add that header to headers.key.
# Next.js sends s-maxage=31536000 and no purges. Visitors see an edit or a deletion within 20 s after Next.js serves it.
# Do not set `ttl`, because it would also cache the route handlers that send no Cache-Control.

defaults:
  beta: auto
  max_ttl: 15s
  stale_while_revalidate: 5s
  # Without this, s-maxage forbids serving a stale page.
  stale_if_error: 5m
  cookies:
    # These cookies turn on draft mode.
    bypass: [__prerender_bypass, __next_preview_data]
  headers:
    # A static page says s-maxage even if middleware restricts it to members. With Cookie here, a request with a cookie
    # that is not in cookies.ignore bypasses the cache.
    # The other headers make Next.js send data for its router instead of the page, and are not always in Vary.
    key: [Cookie, RSC, X-Nextjs-Data, X-Middleware-Prefetch]
    # A request with a token bypasses the cache too. X-Prerender-Revalidate asks Next.js to render an ISR page again.
    bypass: [credentials, X-Prerender-Revalidate]

routes:
  # These files have a content hash in their names, and are the same for everyone.
  - name: static
    path: /_next/static/*
    max_ttl: 365d
    cookies: {session: [], bypass: []}
    headers: {key: [], bypass: []}
