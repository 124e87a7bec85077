# A test Job whose pod shares one GPU with a tensorcmp sidecar. It needs Kubernetes 1.34 and
# NVIDIA's DRA driver.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - gpu-claim.yaml
  - job.yaml
