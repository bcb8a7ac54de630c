# satcast and PostgreSQL, beside a Bitcoin Core that already runs on this Linux machine.
# docs/guides/installing.md has the steps, and says what to put in .env.
name: satcast

services:
  satcast:
    image: ${SATCAST_IMAGE:?set it in .env to the image that you loaded or pushed}
    command: [run]
    # Core's RPC and ZMQ can stay on loopback, and so do satcast's own listeners.
    network_mode: host
    environment:
      SATCAST_NETWORK: ${CORE_NETWORK:-mainnet}
      SATCAST_CORE_RPC: ${CORE_RPC:-http://127.0.0.1:8332}
      SATCAST_CORE_USER: ${CORE_USER:?set it in .env to a user of Core's RPC}
      SATCAST_CORE_PASSWORD: ${CORE_PASSWORD:?set it in .env to that user's password}
      SATCAST_DATABASE: postgres:///satcast?host=/var/run/postgresql&user=satcast
    volumes:
      - data:/data
      - socket:/var/run/postgresql
    depends_on:
      postgres:
        condition: service_healthy
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    restart: unless-stopped

  postgres:
    image: postgres:17
    # Only its socket can be reached, and only by satcast, so it needs no password.
    network_mode: none
    environment:
      POSTGRES_USER: satcast
      POSTGRES_DB: satcast
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - database:/var/lib/postgresql/data
      - socket:/var/run/postgresql
    healthcheck:
      # By TCP, because the socket also answers while the image is still making the database.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, satcast]
      interval: 2s
      start_period: 5m
    restart: unless-stopped

volumes:
  data:
  database:
  socket:
