# export SYNMORPH_API_KEY="$(openssl rand -hex 32)"
# docker compose -f docker/compose.yaml up serve
# docker compose -f docker/compose.yaml run --rm gpu synmorph build /data/standard
name: synmorph

x-common: &common
  init: true
  shm_size: 1gb # for Ray's object store
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - models:/models
    - ${SYNMORPH_DATA:-data}:/data

services:
  serve:
    <<: *common
    image: synmorph:cpu
    build: {context: .., dockerfile: docker/Dockerfile, target: cpu, args: [TORCH_INDEX]}
    # For your own detectors, set SYNMORPH_SERVE_OPTIONS="--model /data/smad --model /data/dmad".
    command: synmorph serve --host 0.0.0.0 ${SYNMORPH_SERVE_OPTIONS:-}
    environment: [SYNMORPH_API_KEY]
    ports: ["127.0.0.1:8000:8000"]
    restart: on-failure:3
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8000/readyz"]
      start_period: 5m

  cpu:
    <<: *common
    profiles: [jobs]
    image: synmorph:cpu
    build: {context: .., dockerfile: docker/Dockerfile, target: cpu, args: [TORCH_INDEX]}

  gpu:
    <<: *common
    profiles: [jobs]
    image: synmorph:gpu
    build: {context: .., dockerfile: docker/Dockerfile, target: gpu}
    gpus: all # needs Compose 2.30

volumes:
  data:
  models:
