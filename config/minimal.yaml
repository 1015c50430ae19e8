origin: http://127.0.0.1:3000
defaults:
  ttl: 30s
