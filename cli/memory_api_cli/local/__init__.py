"""The whole service on one machine: PostgreSQL, Redis, a chain and a gateway, on loopback."""
