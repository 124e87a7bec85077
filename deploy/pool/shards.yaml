# Put your own image and command here. As it stands, shard N compares two files in the folder N of
# the volume claim test-data.
apiVersion: batch/v1
kind: Job
metadata:
  name: tensorcmp-shards
spec:
  completionMode: Indexed
  completions: 32
  parallelism: 8
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      # Status 1 is a verdict, which another try would only repeat.
      - action: FailIndex
        onExitCodes: {containerName: tests, operator: In, values: [1]}
  template:
    spec:
      restartPolicy: Never
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: token, secret: {secretName: tensorcmp-token}}
        - {name: data, persistentVolumeClaim: {claimName: test-data, readOnly: true}}
      containers:
        - name: tests
          image: tensorcmp
          command:
            - tensorcmp
            - compare
            - /data/$(JOB_COMPLETION_INDEX)/actual.safetensors
            - /data/$(JOB_COMPLETION_INDEX)/expected.safetensors
          env:
            - {name: TENSORCMP_SERVER, value: "tensorcmp-pool:50051"}
            - {name: TENSORCMP_TOKEN_FILE, value: /etc/tensorcmp/token}
            - {name: TENSORCMP_PATIENCE, value: 10m} # The pool may still be starting.
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: token, mountPath: /etc/tensorcmp, readOnly: true}
            - {name: data, mountPath: /data, readOnly: true}
