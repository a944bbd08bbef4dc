# A document with apiVersion is a full manifest, and travels along with the Ray workloads.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: checkpoints
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 200Gi}
