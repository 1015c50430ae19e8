# Django. ALLOWED_HOSTS needs the name that visitors use, since Host is passed on unchanged.
# With TLS here or in front, set SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https").
# An edit or a deletion shows within 30 s, or 10 s after the max-age of a view that states one.
# A view that tells visitors apart by address, or by a header of its own, needs @never_cache.
# Views get no cookies but those below when they render a shared page. If they read another, or you have changed
# SESSION_COOKIE_NAME, add it to cookies.session or cookies.key.
defaults:
  beta: auto
  ttl: 20s
  ttl_mode: fallback  # @cache_control and @never_cache in the views win
  stale_while_revalidate: 10s
  query:
    bypass: [token, access_token, api_key]
  headers:
    # Views answer these with a part of the page, and seldom say so in Vary.
    key: [HX-Request, HX-Boosted, HX-Target, Turbo-Frame, X-Requested-With]
  cookies:
    # csrftoken is no login. A page with a form sets it, and so is never shared.
    session: ["*sessionid*", messages, "*jwt*", "*JWT*", "*auth*", access_token]
    # This changes the page without Vary: Cookie.
    key: [django_language]

routes:
  - {name: static, path: /static/*, cookies: {session: [], key: []}}
  - {name: accounts, path: ["*/admin/*", "*/accounts/*"], cache: false}
  # APIs seldom send cache headers, and their callers expect to read what they have just written.
  - {name: api, path: ["*/api", "*/api/*", "*/graphql", "*/graphql/*"], cache: false}
