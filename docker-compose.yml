# docs/operations.md has the three commands that start this, and make the first token.

x-nextbest: &nextbest
  build:
    context: .
    target: cpu
  init: true
  restart: unless-stopped
  stop_grace_period: 60s
  environment:
    NEXTBEST_DATABASE: postgresql://nextbest@postgres/nextbest
    # Outside the URL, so that it may hold any character.
    PGPASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: ["postgres", "-c", "max_connections=200"]
    environment:
      POSTGRES_USER: nextbest
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}
    volumes:
      - studies:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new volume listens on its socket only.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "nextbest"]
      interval: 2s
      retries: 30

  migrate:
    <<: *nextbest
    command: ["migrate"]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *nextbest
    command: ["serve", "--host", "0.0.0.0", "--workers", "0"]
    ports:
      - ${PUBLISH_ON:-127.0.0.1:8000}:8000
    healthcheck:
      # Ready means that the database answers and that a worker is alive.
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get('http://127.0.0.1:8000/readyz', trust_env=False).raise_for_status()
      interval: 10s
      start_period: 60s

  worker:
    <<: *nextbest
    command: ["worker", "--device", "cpu"]

  gpu-worker:
    <<: *nextbest
    profiles: ["gpu"]
    build:
      context: .
      target: cuda
    command: ["worker", "--device", "cuda"]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: ["gpu"]

volumes:
  studies:
