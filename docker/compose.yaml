# Neo4j and glsm. docs/neo4j.md has the commands.
name: glsm

services:
  neo4j:
    image: neo4j:5.26.30-community
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?Set NEO4J_PASSWORD to at least 8 characters, none of them a slash}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_server_memory_heap_max__size: 1g
      NEO4J_server_memory_pagecache_size: 1g
      NEO4J_db_tx__log_rotation_retention__policy: keep_none
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - graph:/data
    healthcheck:
      # The password reaches cypher-shell in its environment, where `ps` does not show it.
      test: [CMD-SHELL, "NEO4J_USERNAME=neo4j NEO4J_PASSWORD=\"$${NEO4J_AUTH#neo4j/}\" cypher-shell 'RETURN 1'"]
      interval: 15s
      timeout: 15s
      retries: 5
      start_period: 60s

  glsm:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    restart: unless-stopped
    command: [serve, --host, 0.0.0.0]
    depends_on:
      neo4j:
        condition: service_healthy
    environment:
      GLSM_GRAPH: bolt://neo4j:7687
      GLSM_API_KEY: ${GLSM_API_KEY:?Set GLSM_API_KEY to the bearer token that callers will send}
      NEO4J_USERNAME: neo4j
      NEO4J_PASSWORD: ${NEO4J_PASSWORD:?}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - workspace:/var/lib/glsm
      - ${GLSM_DATA:-../examples}:/data:ro

volumes:
  graph:
  workspace:
