# Each command's flags, with the default where there is one.
"": {--kubeconfig: , --context: , --version: , -V: , --help: , -h: }
check:
  --selector:
  -l:
  --all:
  --from:
  --delete:
  --wait:
  --timeout:
  --caller:
  --output: text
  -o:
status: {--namespace: default, -n: , --output: text, -o: }
audit:
  --node:
  --namespace:
  -n:
  --reason:
  --since:
  --until:
  --summary:
  --output: text
  -o:
allow: {--namespace: , -n: , --reason: , --for: 1h, --until: , --remove: , --output: text, -o: }
serve:
  --listen: 0.0.0.0:8443
  --ops-listen: 0.0.0.0:8080
  --namespace: drainguard
  --tls-cert:
  --tls-key:
  --client-ca:
