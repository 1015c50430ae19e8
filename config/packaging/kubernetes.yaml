# Three nodes of a fleet in front of a Service named app. This has not been run on a cluster.
# Push the image to your registry and name it below, then:
#   kubectl create secret generic herdless \
#     --from-literal=HERDLESS_TOKEN="$(openssl rand -hex 16)" --from-literal=REDIS_PASSWORD="$(openssl rand -hex 16)"
#   kubectl apply -f kubernetes.yaml
# After a change to the ConfigMap: kubectl rollout restart deployment/herdless
apiVersion: v1
kind: ConfigMap
metadata: {name: herdless}
data:
  herdless.yaml: |
    listen: 0.0.0.0:8080
    origin: http://app:3000
    # trusted_proxies: [10.0.0.0/24]  # the addresses of your ingress
    admin: {listen: "0.0.0.0:9901", token: "${HERDLESS_TOKEN}"}
    fleet: {url: "redis://:${REDIS_PASSWORD}@herdless-redis:6379"}
    cache: {max_memory: 256MiB}
    limits: {drain_delay: 10s, drain_timeout: 30s}
    # defaults: {ttl: 30s}  # also caches the answers that have no cache headers
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: herdless}
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: herdless}
  template:
    metadata:
      labels: {app: herdless}
    spec:
      terminationGracePeriodSeconds: 50  # longer than drain_delay and drain_timeout together
      automountServiceAccountToken: false
      containers:
        - name: herdless
          image: registry.example.com/herdless
          envFrom:
            - secretRef: {name: herdless}
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 9901}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {cpu: "2", memory: 512Mi}  # the number of workers follows cpu
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/herdless, readOnly: true}
      volumes:
        - name: config
          configMap: {name: herdless}
---
apiVersion: v1
kind: Service
metadata: {name: herdless}
spec:
  selector: {app: herdless}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: herdless-redis}
spec:
  replicas: 1
  strategy: {type: Recreate}  # two at once would split the fleet
  selector:
    matchLabels: {app: herdless-redis}
  template:
    metadata:
      labels: {app: herdless-redis}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: redis:7
          args: [--save, "", --maxmemory, 1gb, --maxmemory-policy, volatile-lru, --requirepass, $(REDIS_PASSWORD)]
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: herdless, key: REDIS_PASSWORD}
          readinessProbe:
            tcpSocket: {port: 6379}
          resources:
            requests: {cpu: 250m, memory: 1536Mi}
            limits: {memory: 1536Mi}
---
apiVersion: v1
kind: Service
metadata: {name: herdless-redis}
spec:
  selector: {app: herdless-redis}
  ports:
    - {port: 6379}
