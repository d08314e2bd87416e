# One service on port 8000:  docker compose up
# Replicas on port 8080:     docker compose --profile cluster up proxy
# With a broker on 1883:     docker compose --profile mqtt up
# Replicas need KAFSERVE_API_KEY and POSTGRES_PASSWORD, the broker MQTT_PASSWORD.
# See docs/deployment.md.
name: kafserve

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-settings: &settings
  KAFSERVE_API_KEY: ${KAFSERVE_API_KEY:-}
  KAFSERVE_ALARM_WEBHOOK: ${KAFSERVE_ALARM_WEBHOOK:-}
  KAFSERVE_MQTT: ${MQTT_PASSWORD:+mqtt://kafserve:${MQTT_PASSWORD:-}@mosquitto}

x-replica: &replica
  <<: *confined
  profiles: [cluster]
  build: .
  # Compose would demand a required variable even outside its profile. Left empty, these stop
  # the replicas and PostgreSQL from starting.
  environment:
    <<: *settings
    KAFSERVE_DATABASE: postgresql://kafserve@postgres/kafserve
    PGPASSWORD: ${POSTGRES_PASSWORD:-}
  depends_on:
    postgres:
      condition: service_healthy

services:
  kafserve:
    <<: *confined
    build: .
    environment: *settings
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data"]

  replica1: *replica
  replica2: *replica
  replica3: *replica

  proxy:
    <<: *confined
    profiles: [cluster]
    image: nginx:1.28-alpine
    user: nginx
    entrypoint: [nginx, -p, /tmp, -c, /deploy/nginx.conf, -e, stderr, -g, "daemon off;"]
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./deploy:/deploy:ro"]
    tmpfs: ["/tmp:mode=1777,size=1g"]
    ulimits:
      nofile: 65536
    # Each probe goes to a replica at random. This is how nginx finds one that is frozen.
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:8080/health/live?[1-12]"]
      interval: 1s
    depends_on:
      replica1: &healthy
        condition: service_healthy
      replica2: *healthy
      replica3: *healthy

  postgres:
    profiles: [cluster]
    image: postgres:15
    restart: unless-stopped
    command: [postgres, -c, shared_buffers=512MB, -c, max_wal_size=4GB]
    environment:
      POSTGRES_USER: kafserve
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -q, -h, 127.0.0.1, -U, kafserve]
      interval: 2s
      start_period: 30s

  mosquitto:
    <<: *confined
    profiles: [mqtt]
    image: eclipse-mosquitto:2
    user: mosquitto
    entrypoint:
      - sh
      - -ec
      - |
        test -n "$$MQTT_PASSWORD" || { echo "set MQTT_PASSWORD" >&2; exit 1; }
        umask 077
        printf 'kafserve:%s\n' "$$MQTT_PASSWORD" >/tmp/passwords
        mosquitto_passwd -U /tmp/passwords
        exec mosquitto -c /deploy/mosquitto.conf
    command: []
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:-}
    ports: ["127.0.0.1:1883:1883"]
    volumes: ["./deploy/mosquitto.conf:/deploy/mosquitto.conf:ro", "mosquitto:/mosquitto/data"]
    tmpfs: ["/tmp:mode=1777"]

volumes:
  data:
  mosquitto:
  postgres:
