# Converts one model directory with a Kubernetes Indexed Job: kubectl apply -f job.yaml
#
# The volume must be ReadWriteMany, on a file system that can rename a folder, such as NFS, CephFS or Lustre.
# It holds the model, and a Linux build of narrow: CGO_ENABLED=0 GOOS=linux go build ./cmd/narrow
# The pod that finishes last completes the output. One that is evicted goes on from its last finished shard.
apiVersion: batch/v1
kind: Job
metadata:
  name: narrow-convert
spec:
  completionMode: Indexed
  completions: 8 # the N of --part I/N, below
  parallelism: 8
  backoffLimit: 6
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: narrow
          image: debian:stable-slim
          command: [/shared/bin/narrow]
          args:
            - convert
            - /shared/model
            - /shared/model-nvfp4
            - --to=nvfp4
            - --resume
            - --part=$(PART)/8
          env:
            - name: PART
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
          resources:
            requests: {cpu: "4", memory: 256Mi}
            limits: {cpu: "4"}
          volumeMounts:
            - {name: shared, mountPath: /shared}
      volumes:
        - name: shared
          persistentVolumeClaim: {claimName: models}
