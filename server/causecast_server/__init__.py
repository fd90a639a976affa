"""The gRPC server: it converts, calls the models, stores and replies."""
