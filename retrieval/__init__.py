"""Builds: embeddings, center nodes, history retrieval, triggers, blending and rules."""
