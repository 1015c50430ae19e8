# A WordPress site. `herdless explain --preset wordpress` says what to set in the app.
preset: wordpress
listen: 127.0.0.1:8080
origin: http://127.0.0.1:8000

# If a load balancer terminates TLS, list it here. Otherwise the login page redirects in a loop.
trusted_proxies: []
