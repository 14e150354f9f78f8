# An example of a scheduled roll, to copy: see docs/unattended.md. Its CronJob is suspended.
# It needs the ClusterRole drainguard-drain, which an install of drainguard brings.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - access.yaml
  - cronjob.yaml
configMapGenerator:
  - name: weekly
    namespace: drainguard-rolls
    files: [job.yaml=jobs/reboot.yaml]
images:
  - name: drainguard
    newName: drainguard
    newTag: 0.2.0
