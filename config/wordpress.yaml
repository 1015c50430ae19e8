# A WordPress site. `herdless explain` prints the preset, which says what to set in the app.
preset: wordpress
listen: 127.0.0.1:8080
origin: http://127.0.0.1:8000

# Behind a load balancer that ends TLS, list it here, or logging in loops between http and https.
trusted_proxies: []
