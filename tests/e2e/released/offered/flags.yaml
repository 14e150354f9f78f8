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
  --mode:
  --fail-on: blocked
  --output: text
  -o:
drain:
  --selector:
  -l:
  --reboot:
  --delete:
  --exec:
  --max-parallel:
  --accept-downtime:
  --skip-blocked:
  --force:
  --delete-emptydir-data:
  --dry-run:
  --from:
  --yes:
  --timeout:
  --output: text
  -o:
status: {--namespace: default, -n: , --suggest: , --output: text, -o: }
audit:
  --node:
  --namespace:
  -n:
  --reason:
  --since:
  --until:
  --summary:
  --timeline:
  --output: text
  -o:
allow: {--namespace: , -n: , --reason: , --for: 1h, --until: , --remove: , --output: text, -o: }
serve:
  --listen: 0.0.0.0:8443
  --ops-listen: 0.0.0.0:8080
  --namespace: drainguard
  --default-mode: Enforce
  --tls-cert:
  --tls-key:
  --client-ca:
