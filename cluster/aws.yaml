# An autoscaling cluster on EC2, for `ray up`. Fill in the registry, the AMI and the instance profile first.
cluster_name: synmorph
max_workers: 12
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: YOUR-REGISTRY/synmorph:gpu # it runs without a GPU too
  container_name: synmorph
  run_options:
    - --ulimit nofile=65536:65536
    # Ray picks NVIDIA's runtime on a GPU node, which exposes no GPU unless this is set. Other nodes ignore it.
    - --env NVIDIA_VISIBLE_DEVICES=all
    - --env RAY_AUTH_MODE=token
    - --env RAY_AUTH_TOKEN_PATH=/tmp/ray-secret/auth_token

# This runs on each host before Ray pulls the image. It is for ECR: replace it for another registry.
initialization_commands:
  - aws ecr get-login-password --region us-east-1 | docker login --username AWS --password-stdin YOUR-REGISTRY

# Every node gets the token that `ray get-auth-token --generate` made on your machine.
file_mounts:
  /tmp/ray-secret/auth_token: ~/.ray/auth_token

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # it runs the drivers, and no workers
    node_config: &node
      InstanceType: m7i.xlarge
      ImageId: YOUR-AMI # Ubuntu with Docker, the AWS CLI, NVIDIA's container toolkit, and its driver 580 or later
      IamInstanceProfile: {Name: YOUR-PROFILE} # the bucket and ECR; for the head also EC2 and iam:PassRole
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 150}}]
  cpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8} # cores, not hyperthreads
    node_config:
      <<: *node
      InstanceType: m7i.4xlarge
      InstanceMarketOptions: {MarketType: spot} # a lost node costs only the shards that it had in hand
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1} # eight workers share the card
    labels: {synmorph/gpu-work-only: "true"} # tasks that need no GPU go to the cpu group
    node_config:
      <<: *node
      InstanceType: g6.2xlarge
      InstanceMarketOptions: {MarketType: spot}

# The image has all that a node needs.
setup_commands: []
head_setup_commands:
  - pip install --user boto3 # for the autoscaler
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
