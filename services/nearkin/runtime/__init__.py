"""What every service needs: its life cycle, threads, gRPC server, probes, metrics and logs."""
