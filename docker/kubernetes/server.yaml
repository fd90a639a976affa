# Two replicas on your PostgreSQL and S3. Each runs jobs in its own workers.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: causecast
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: &labels { app.kubernetes.io/name: causecast, app.kubernetes.io/component: server }
  template:
    metadata:
      labels: *labels
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9090" }
    spec:
      # More than the delay, then drain_seconds for jobs, and then 5 each for HTTP and gRPC.
      terminationGracePeriodSeconds: 50
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: *labels }
      containers:
        - name: server
          image: causecast
          args: [serve]
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: https, containerPort: 8080 }
            - { name: metrics, containerPort: 9090 }
          envFrom:
            - secretRef: { name: causecast-store }
          env:
            - name: WRITE_TOKENS
              valueFrom: { secretKeyRef: { name: causecast-tokens, key: write } }
            - name: NIGHTLY_TOKEN
              valueFrom: { secretKeyRef: { name: causecast-tokens, key: nightly } }
            - { name: CAUSECAST_WRITE_TOKENS, value: "$(WRITE_TOKENS),$(NIGHTLY_TOKEN)" }
            - name: CAUSECAST_READ_TOKENS
              valueFrom: { secretKeyRef: { name: causecast-tokens, key: read, optional: true } }
            - { name: CAUSECAST_TLS_CERT, value: /certs/tls.crt }
            - { name: CAUSECAST_TLS_KEY, value: /certs/tls.key }
            - { name: CAUSECAST_PRELOAD, value: "true" }
            # It goes on answering for this long after SIGTERM, while it is taken out of service.
            - { name: CAUSECAST_SHUTDOWN_DELAY_SECONDS, value: "10" }
            # With the caches of the server and of its process for long calls, this fits the limit.
            - { name: CAUSECAST_WORKER_MEMORY_BYTES, value: "4000000000" }
            - { name: CAUSECAST_CACHE_BYTES, value: "1000000000" }
          startupProbe:
            httpGet: { path: /live, port: metrics }
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: { path: /ready, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: { path: /live, port: metrics }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { memory: 8Gi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: scratch, mountPath: /data }
            # With a subPath, a renewed certificate would never arrive.
            - { name: certs, mountPath: /certs, readOnly: true }
      volumes:
        - { name: scratch, emptyDir: {} }
        - { name: certs, secret: { secretName: causecast-tls, defaultMode: 288 } } # 0440
---
# One address, which shares out connections.
apiVersion: v1
kind: Service
metadata:
  name: causecast
spec:
  selector: { app.kubernetes.io/name: causecast, app.kubernetes.io/component: server }
  ports:
    - { name: grpc-tls, port: 50051, targetPort: grpc }
    - { name: https, port: 8080, targetPort: https }
---
# An address for each replica, so that a gRPC client shares out its calls.
apiVersion: v1
kind: Service
metadata:
  name: causecast-replicas
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: causecast, app.kubernetes.io/component: server }
  ports:
    - { name: grpc-tls, port: 50051, targetPort: grpc }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: causecast
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: causecast, app.kubernetes.io/component: server }
