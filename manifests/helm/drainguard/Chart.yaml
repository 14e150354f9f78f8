apiVersion: v2
name: drainguard
description: An admission webhook that stops a node drain from causing an outage
type: application
version: 0.1.0
appVersion: 0.1.0
# matchConditions are on by default from 1.28.
kubeVersion: ">=1.28.0-0"
