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
      # The image names its user. OpenShift assigns another, and refuses a pod that asks for one.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      # Both are soft, so that a single node can still run both replicas.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: drainguard
          matchLabelKeys: [pod-template-hash]
      # Not a second constraint: the scheduler would ignore both on nodes that have no zone.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: drainguard
                # Otherwise a rollout's old pods would keep the new ones off their nodes, and so together.
                matchLabelKeys: [pod-template-hash]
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
          # For up to 150,000 pods: see docs/install.md. No CPU limit, as a late answer is an approval.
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
