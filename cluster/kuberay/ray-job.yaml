# Builds and evaluates one dataset on a cluster of its own, which goes when the job ends.
# It needs KubeRay 1.5.1 or later, and on GPU nodes NVIDIA's driver 580 or later.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: synmorph-build
spec:
  entrypoint: bash -c "synmorph build /data/standard --identities 2000 && synmorph evaluate /data/standard"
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
      - groupName: cpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            securityContext: *user
            volumes: *volumes
            containers:
              - name: ray
                image: synmorph:cpu
                volumeMounts: *mounts
                envFrom: *s3
                resources:
                  limits: {cpu: "4", memory: 16Gi}
      - groupName: gpu
        labels: {synmorph/gpu-work-only: "true"} # tasks that need no GPU go to the cpu group
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            securityContext: *user
            tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
            volumes: *volumes
            containers:
              - name: ray
                image: synmorph:gpu
                volumeMounts: *mounts
                envFrom: *s3
                resources:
                  limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
