# yaml-language-server: $schema=/usr/share/herdless/schema.json
# /usr/share/herdless/full.yaml shows every key. After a change: systemctl reload herdless
listen: 127.0.0.1:8080
origin: http://127.0.0.1:3000
cache:
  snapshot: cache.db  # in the working directory, which for the service is /var/lib/herdless
log:
  access: /var/log/herdless/access.log  # rotated by /etc/logrotate.d/herdless
# defaults: {ttl: 30s}  # uncomment this to also cache responses that have no cache headers
