apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensorcmp-pool
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1} # An update then needs no spare GPU.
  selector:
    matchLabels: {app.kubernetes.io/name: tensorcmp-pool}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tensorcmp-pool}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 35 # Above --drain-timeout.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      tolerations: # Most clusters keep other pods off their GPU nodes with this taint.
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tensorcmp-pool}
      volumes:
        - {name: token, secret: {secretName: tensorcmp-token}}
        - {name: store, emptyDir: {sizeLimit: 21Gi}}
      containers:
        - name: tensorcmp
          image: tensorcmp
          args:
            - --backend=cuda
            - --listen=0.0.0.0:50051
            - --token-file=/etc/tensorcmp/token
            - --metrics-listen=0.0.0.0:9464
            - --store=/var/cache/tensorcmp/store
            - --store-size=20GiB
            - --slots=16
            - --drain-timeout=25s
            - --log-format=json
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          startupProbe: {grpc: {port: 50051}, periodSeconds: 1, failureThreshold: 120}
          readinessProbe: {grpc: {port: 50051}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {grpc: {port: 50051}, periodSeconds: 15, timeoutSeconds: 5}
          resources:
            requests: {cpu: "4", memory: 2Gi}
            limits: {memory: 2Gi, nvidia.com/gpu: 1}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: token, mountPath: /etc/tensorcmp, readOnly: true}
            - {name: store, mountPath: /var/cache/tensorcmp}
