"""Training lists, features, and the models that score candidates."""
