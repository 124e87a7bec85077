apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tensorcmp-pool
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: tensorcmp-pool}
