# Citewell with a SearXNG of its own. See docs/install.md.
name: citewell

services:
  citewell:
    build: .
    # Reaps the processes that Chromium leaves behind.
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    ports:
      - "127.0.0.1:7860:7860"
    env_file:
      - path: .env
        required: false
    environment:
      CITEWELL_HOME: /data
      CITEWELL_SEARXNG_URL: http://searxng:8080
    extra_hosts:
      - host.docker.internal:host-gateway
    volumes:
      - state:/data
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on: [searxng]

  searxng:
    # Not pinned: its engines stop working as the search sites change.
    image: searxng/searxng:latest
    restart: unless-stopped
    environment:
      SEARXNG_SECRET: ${SEARXNG_SECRET:?Put a random value in .env}
    volumes:
      - ./deploy/searxng.yml:/etc/searxng/settings.yml:ro

volumes:
  state:
