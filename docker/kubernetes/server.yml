apiVersion: apps/v1
kind: Deployment
metadata:
  name: vino
spec:
  selector:
    matchLabels: {app: vino}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app: vino}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
    spec:
      terminationGracePeriodSeconds: 180
      # The service is called vino, so its links would arrive as VINO_* variables.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      containers:
        - name: vino
          image: vino
          ports:
            - {name: http, containerPort: 8000}
          env:
            - {name: VINO_DEVICE, value: cuda}
            - name: VINO_REDIS_URL
              valueFrom:
                secretKeyRef: {name: vino, key: redis-url}
            - name: VINO_API_KEYS
              valueFrom:
                secretKeyRef: {name: vino, key: api-keys}
          resources:
            requests: {cpu: "4", memory: 6Gi}
            limits: {memory: 8Gi, nvidia.com/gpu: 1}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 8
          lifecycle:
            # Stay open until the service has stopped sending requests. SIGTERM then lets accepted work finish.
            preStop:
              exec: {command: [sleep, "10"]}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models}
      volumes:
        - {name: models, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: vino
spec:
  selector: {app: vino}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: vino
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: vino}
