# Indexes 0 to 7 each compare one shard of two files in the volume claim test-data. Index 8 waits for
# them and merges their reports into the claim test-reports, which needs ReadWriteMany. Its status
# is the Job's verdict.
apiVersion: batch/v1
kind: Job
metadata:
  name: tensorcmp-shards
spec:
  completionMode: Indexed
  completions: 9 # One more than SHARDS.
  parallelism: 9 # At least 2, so that a shard can be tried again while the merge waits.
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      # These come from the merge, and another try would only repeat them.
      - action: FailIndex
        onExitCodes: {containerName: tests, operator: In, values: [1, 2]}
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
        - {name: reports, persistentVolumeClaim: {claimName: test-reports}}
      containers:
        - name: tests
          image: tensorcmp
          command:
            - bash
            - -c
            - |
              k=$JOB_COMPLETION_INDEX out=/reports/$RUN
              if ((k < SHARDS)); then
                tensorcmp compare /data/actual.safetensors /data/expected.manifest.json \
                  --shard "$k/$SHARDS" --json "$out/shards/$k.json" --failures-only
                status=$?
                ((status <= 2)) || exit $status # It was killed, and is tried again.
                touch "$out/done-$k"
              else
                for ((k = 0; k < SHARDS; k++)); do
                  until [[ -e $out/done-$k ]] || ((SECONDS >= WAIT_SECONDS)); do sleep 1; done
                done
                tensorcmp merge "$out/shards" --failures-only \
                  --json "$out/report.json" --junit "$out/report.xml" --html "$out/report.html"
              fi
          env:
            - {name: SHARDS, value: "8"}
            - {name: WAIT_SECONDS, value: "7200"} # The merge then fails, and names what is missing.
            - name: RUN # No earlier Job's reports are in this folder.
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}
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
            - {name: reports, mountPath: /reports}
