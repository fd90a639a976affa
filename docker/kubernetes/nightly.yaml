# Retrains a forecaster, promotes it only if it is no worse, and prunes old versions. The servers
# do the work, and this only asks and waits. Set MODEL to your model's name.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: causecast-nightly
spec:
  schedule: "17 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 14400
      template:
        metadata:
          labels: { app.kubernetes.io/name: causecast, app.kubernetes.io/component: nightly }
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            seccompProfile: { type: RuntimeDefault }
          initContainers:
            - name: retrain
              image: causecast
              args: [retrain, $(MODEL), --if-no-worse]
              env: &env
                - { name: MODEL, value: city }
                - { name: CAUSECAST_ADDRESS, value: "causecast:50051" }
                - { name: CAUSECAST_CA_CERT, value: /certs/ca.crt }
                - name: CAUSECAST_TOKEN
                  valueFrom: { secretKeyRef: { name: causecast-tokens, key: nightly } }
              resources: &resources
                requests: { cpu: 100m, memory: 128Mi }
                limits: { memory: 512Mi }
              securityContext: &confined
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: { drop: [ALL] }
              volumeMounts: &mounts
                - { name: authority, mountPath: /certs, readOnly: true }
          containers:
            - name: prune
              image: causecast
              args: [models, prune, $(MODEL), --keep, "7"]
              env: *env
              resources: *resources
              securityContext: *confined
              volumeMounts: *mounts
          volumes:
            - name: authority
              secret:
                secretName: causecast-tls
                items: [{ key: ca.crt, path: ca.crt }]
