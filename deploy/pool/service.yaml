# Headless, so that its name gives clients every pod's address to balance their calls over.
apiVersion: v1
kind: Service
metadata:
  name: tensorcmp-pool
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: tensorcmp-pool}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: metrics, port: 9464, targetPort: metrics}
