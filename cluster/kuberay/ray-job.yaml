# Builds and evaluates one dataset on a cluster of its own, which goes when the job ends.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: synmorph-build
spec:
  entrypoint: >-
    bash -c "synmorph build /data/standard --identities 2000 --gpus-per-worker 0.25
    && synmorph evaluate /data/standard --gpus-per-worker 0.25"
  backoffLimit: 3 # a build resumes, so a retry loses little
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 120
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # it runs the driver, and no workers
      template:
        spec:
          securityContext: &user {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
          volumes: &volumes
            - name: data
              persistentVolumeClaim: {claimName: synmorph-data}
          containers:
            - name: ray
              image: synmorph:cpu
              volumeMounts: &mounts [{name: data, mountPath: /data}]
              envFrom: &s3 [{secretRef: {name: synmorph-s3, optional: true}}]
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            securityContext: *user
            volumes: *volumes
            containers:
              - name: ray
                image: synmorph:gpu
                volumeMounts: *mounts
                envFrom: *s3
                resources:
                  limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
