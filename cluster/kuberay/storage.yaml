# Datasets and trained detectors. Every pod mounts it, so its storage class must allow ReadWriteMany.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: synmorph-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 500Gi
