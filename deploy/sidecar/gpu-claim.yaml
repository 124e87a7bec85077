# The device plugin would give each container a GPU of its own. Containers that name one claim get
# the same one.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tensorcmp-gpu
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.nvidia.com
