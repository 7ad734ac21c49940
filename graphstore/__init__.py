"""The graph model, its Cypher, and the two stores that hold it."""
