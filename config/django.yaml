# A Django site. ALLOWED_HOSTS needs the name that visitors use, since Host is passed on unchanged.
# With TLS here or in front, also set SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https").
listen: 127.0.0.1:8080
origin: http://127.0.0.1:8000

defaults:
  ttl: 1m
  ttl_mode: fallback  # @cache_control and @never_cache in the views win
  stale_while_revalidate: 1m
  cookies:
    # csrftoken is no login. A page with a form sets it, and so is never shared.
    session: [sessionid, messages]
    # This changes the page without Vary: Cookie.
    key: [django_language]

routes:
  - {path: /admin/*, cache: false}
  - {path: /accounts/*, cache: false}
  - {path: /static/*, ttl: 1h, cookies: {session: [], key: []}}
