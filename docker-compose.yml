# Put POSTGRES_PASSWORD, and any SCREENER_ settings, in .env beside this file. See docs/deployment.md.
name: screener

x-app: &app
  build:
    context: .
    target: ${IMAGE_TARGET:-standard}
  restart: unless-stopped
  init: true
  env_file: .env
  environment:
    SCREENER_DATABASE_URL: postgresql://screener@postgres/screener
    # Docker's own networks. Only the proxy and this machine can reach the web service.
    SCREENER_TRUSTED_PROXIES: ${SCREENER_TRUSTED_PROXIES:-172.16.0.0/12,192.168.0.0/16}
    # Not in the URL, where some characters would need escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
  volumes:
    # The working directory. A named volume, so that a backup written there outlives `docker compose run --rm`.
    - data:/data
    # A model directory of your own, for SCREENER_MODEL=/checkpoint. See docs/checkpoints.md.
    - ${CHECKPOINT_DIR:-checkpoint}:/checkpoint:ro
  depends_on:
    postgres:
      condition: service_healthy

x-gpu: &gpu
  resources:
    reservations:
      devices:
        - { driver: nvidia, count: all, capabilities: [gpu] }

x-ollama: &ollama
  image: ollama/ollama:0.24.0
  restart: unless-stopped
  environment:
    # Turns off the models and features that run on Ollama's servers.
    OLLAMA_NO_CLOUD: "1"
  volumes:
    - ollama:/root/.ollama

services:
  web:
    <<: *app
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *app
    command: [worker]
    healthcheck:
      disable: true

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    # Postgres would otherwise log a failing statement's values, and so post text.
    command: [postgres, -c, log_error_verbosity=terse, -c, max_connections=200]
    environment:
      POSTGRES_USER: screener
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, screener]
      interval: 3s
      retries: 20

  caddy:
    profiles: [https]
    image: caddy:2.11
    restart: unless-stopped
    environment:
      SCREENER_PUBLIC_URL: ${SCREENER_PUBLIC_URL:-}
    # Removes a trailing slash from the URL, which Caddy would read as a path.
    command:
      - sh
      - -c
      - SITE_ADDRESS="$${SCREENER_PUBLIC_URL%/}" exec caddy run --config /etc/caddy/Caddyfile --adapter caddyfile
    ports:
      - 80:80
      - 443:443
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - caddy:/data

  ollama:
    <<: *ollama
    profiles: [ollama]
    deploy: *gpu

  ollama-cpu:
    <<: *ollama
    profiles: [ollama-cpu]
    networks:
      default:
        aliases: [ollama]

  vllm:
    profiles: [vllm]
    image: vllm/vllm-openai:v0.36.0
    restart: unless-stopped
    # By default vLLM needs memory for the model's whole context of 131,072 tokens, and does not start on a small GPU.
    command: [openai/gpt-oss-20b, --max-model-len, "16384"]
    environment:
      # vLLM and Hugging Face would otherwise report usage to their makers.
      VLLM_NO_USAGE_STATS: "1"
      DO_NOT_TRACK: "1"
      HF_HUB_DISABLE_TELEMETRY: "1"
    ipc: host
    volumes:
      - vllm:/root/.cache/huggingface
    deploy: *gpu

volumes:
  data:
  checkpoint:
  postgres:
  caddy:
  ollama:
  vllm:
