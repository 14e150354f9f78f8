apiVersion: apps/v1
kind: Deployment
metadata:
  name: drainguard
  namespace: drainguard
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: drainguard
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: drainguard
        drainguard.dev/drain-controller: "true"
    spec:
      serviceAccountName: drainguard
      priorityClassName: drainguard
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      # Soft, so that a single node can still run both replicas.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: drainguard
      containers:
        - name: drainguard
          image: drainguard
          args: [serve]
          ports:
            - name: webhook
              containerPort: 8443
            - name: ops
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: ops
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: ops
            periodSeconds: 2
            timeoutSeconds: 2
          # For up to 150,000 pods: see docs/performance.md. No CPU limit, as a late answer is an approval.
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
