# The HTTP service, at synmorph-serve-svc:8000. It will not start without its API key:
#   kubectl create secret generic synmorph-api --from-literal=SYNMORPH_API_KEY="$(openssl rand -hex 32)"
# It needs KubeRay 1.5.1 or later, and on GPU nodes NVIDIA's driver 580 or later.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: synmorph
spec:
  serveConfigV2: |
    proxy_location: EveryNode
    http_options:
      host: 0.0.0.0
      port: 8000
    applications:
      - name: synmorph
        route_prefix: /
        import_path: synmorph.serve.deployments:application
        args:
          models: [/data/models/smad, /data/models/dmad]
          score: {max_replicas: 16, queue: 128}
          morph: {max_replicas: 8, queue: 32}
          generate: {max_replicas: 2, batch: 4, gpus: 0.5}
  rayClusterConfig:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 300
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          securityContext: &user {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
          volumes: &volumes
            - name: data
              persistentVolumeClaim: {claimName: synmorph-data, readOnly: true}
          containers:
            - name: ray
              image: synmorph:cpu
              volumeMounts: &mounts [{name: data, mountPath: /data, readOnly: true}]
              envFrom: &key [{secretRef: {name: synmorph-api}}]
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 1
        minReplicas: 1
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
                envFrom: *key
                resources:
                  limits: {cpu: "4", memory: 12Gi}
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 1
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
                envFrom: *key
                resources:
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
