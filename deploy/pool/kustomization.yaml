# A shared pool of servers, and a Job of shards that calls it. First make the token:
#   kubectl create secret generic tensorcmp-token --from-literal=token="$(openssl rand -hex 32)"
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - shards.yaml
