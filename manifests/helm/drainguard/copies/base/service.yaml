apiVersion: v1
kind: Service
metadata:
  name: drainguard
  namespace: drainguard
spec:
  selector:
    app.kubernetes.io/name: drainguard
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
    - name: ops
      port: 8080
      targetPort: ops
