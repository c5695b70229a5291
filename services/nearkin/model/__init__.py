"""The data set, neighbour lists, signals and the blend. Knows neither Redis nor gRPC."""
