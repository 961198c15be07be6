apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: logging}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata:
      labels: {app: agent}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: "example.test/agent:1.4.2"}]
---
apiVersion: everynode.dev/v1alpha1
kind: NodeGate
metadata: {name: gate}
spec:
  daemonSetNamespaces:
    - logging
