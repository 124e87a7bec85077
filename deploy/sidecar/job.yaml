apiVersion: batch/v1
kind: Job
metadata:
  name: tensorcmp-tests
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      shareProcessNamespace: true # Device handles need it.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 35
      # One user for both containers, since only the socket's owner and root may connect to it.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      tolerations: # Most clusters keep other pods off their GPU nodes with this taint.
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      resourceClaims:
        - name: gpu
          resourceClaimTemplateName: tensorcmp-gpu
      volumes:
        - {name: socket, emptyDir: {medium: Memory}}
        - {name: data, emptyDir: {}}
      initContainers:
        - name: tensorcmp
          image: tensorcmp
          # A sidecar: ready before the tests start, restarted if its GPU dies, stopped after them.
          restartPolicy: Always
          args:
            - --backend=cuda
            - --listen=unix:/run/tensorcmp/socket
            - --allow-dir=/data
            - --slots=4
            - --log-format=json
          startupProbe:
            exec:
              command: [tensorcmp, health, "--server=unix:/run/tensorcmp/socket"]
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          resources:
            claims: [{name: gpu}]
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: socket, mountPath: /run/tensorcmp}
            - {name: data, mountPath: /data, readOnly: true}
      containers:
        # Put your own image and command here. As it stands, it checks every route.
        - name: tests
          image: tensorcmp
          command: [tensorcmp, doctor]
          env:
            - {name: TENSORCMP_SERVER, value: "unix:/run/tensorcmp/socket"}
          resources:
            claims: [{name: gpu}]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: socket, mountPath: /run/tensorcmp}
            - {name: data, mountPath: /data}
