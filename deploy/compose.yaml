# A test container and its sidecar, sharing one GPU, a socket and a data folder:
#   docker compose -f deploy/compose.yaml run --rm tests
# Put your own image and command in `tests`. As it stands, it checks every route.
name: tensorcmp

x-beside-each-other: &beside-each-other
  environment:
    TENSORCMP_SERVER: unix:/run/tensorcmp/socket
  user: "65532:65532" # Only the socket's owner and root may connect to it.
  volumes:
    - socket:/run/tensorcmp
    - data:/data
  deploy:
    resources:
      reservations:
        devices:
          - driver: nvidia
            device_ids: ["${TENSORCMP_GPU:-0}"]
            capabilities: [gpu]

services:
  sidecar:
    <<: *beside-each-other
    image: tensorcmp
    build: ..
    command: [--backend=cuda, "--listen=unix:/run/tensorcmp/socket", --allow-dir=/data]
    ipc: shareable
    network_mode: none
    read_only: true
    stop_grace_period: 35s
    healthcheck:
      test: [CMD, tensorcmp, health]
      interval: 2s
      timeout: 5s
      start_period: 2m

  tests:
    <<: *beside-each-other
    image: tensorcmp
    entrypoint: [tensorcmp]
    command: [doctor]
    healthcheck:
      disable: true
    # Device handles need both. This container then ends if the sidecar does.
    pid: service:sidecar
    ipc: service:sidecar
    depends_on:
      sidecar:
        condition: service_healthy

volumes:
  socket:
  data:
