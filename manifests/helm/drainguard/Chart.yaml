apiVersion: v2
name: drainguard
description: An admission webhook that stops a node drain from causing an outage
type: application
version: 0.2.0
appVersion: 0.2.0
# matchConditions and ValidatingAdmissionPolicies are stable from 1.30.
kubeVersion: ">=1.30.0-0"
