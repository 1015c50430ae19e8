# Next.js under `next start` needs no setting. Its static and ISR pages are shared; dynamic pages are not, nor are
# route handlers that send no Cache-Control. If middleware picks a page by a header, such as Accept-Language,
# add that header to headers.key.
# Next.js says s-maxage=31536000 and sends no purges: once it has an edit or a deletion, that shows within 20 s.
# Add no `ttl`: it would also cache those route handlers.

defaults:
  beta: auto
  max_ttl: 15s
  stale_while_revalidate: 5s
  # s-maxage would otherwise forbid it.
  stale_if_error: 5m
  cookies:
    # Draft mode
    bypass: [__prerender_bypass, __next_preview_data]
  headers:
    # Cookie: a static page says s-maxage even if middleware keeps it for members. So whoever has a cookie that is
    # not in cookies.ignore is passed on.
    # The others turn a page into data for the router, and are not always in Vary.
    key: [Cookie, RSC, X-Nextjs-Data, X-Middleware-Prefetch]
    # Whoever has a token is passed on too. The last header asks Next.js to render an ISR page again.
    bypass: [credentials, X-Prerender-Revalidate]

routes:
  # Named by their content, and the same for everyone.
  - name: static
    path: /_next/static/*
    max_ttl: 365d
    cookies: {session: [], bypass: []}
    headers: {key: [], bypass: []}
