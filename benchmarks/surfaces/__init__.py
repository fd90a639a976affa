"""Every feature through the library, gRPC, HTTP and the command line."""
