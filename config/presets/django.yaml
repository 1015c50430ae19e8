# Django. ALLOWED_HOSTS needs the name that visitors use, since Host is passed on unchanged.
# With TLS here or in front, set SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https").
# An edit or a deletion shows within 30 s. If a view sets its own max-age, it shows within that time plus 10 s.
# A view that tells visitors apart by IP address, or by a custom header, needs @never_cache.
# When a view renders a shared page, it gets only the cookies in this preset's cookies.session and cookies.key. If your
# views read another cookie, or you have changed SESSION_COOKIE_NAME, add that cookie to one of those lists.
defaults:
  beta: auto
  ttl: 20s
  ttl_mode: fallback  # @cache_control and @never_cache in the views win
  stale_while_revalidate: 10s
  query:
    bypass: [token, access_token, api_key]
  headers:
    # Views often send only a part of the page when a request has one of these, and seldom name them in Vary.
    key: [HX-Request, HX-Boosted, HX-Target, Turbo-Frame, X-Requested-With]
  cookies:
    # csrftoken is not listed, because it does not mean a login. A page with a form sets it, and so is never shared.
    session: ["*sessionid*", messages, "*jwt*", "*JWT*", "*auth*", access_token]
    # The language cookie changes the page, but Django does not send Vary: Cookie for it.
    key: [django_language]

routes:
  - {name: static, path: /static/*, cookies: {session: [], key: []}}
  - {name: accounts, path: ["*/admin/*", "*/accounts/*"], cache: false}
  # APIs seldom send cache headers, and their callers expect to read what they have just written.
  - {name: api, path: ["*/api", "*/api/*", "*/graphql", "*/graphql/*"], cache: false}
