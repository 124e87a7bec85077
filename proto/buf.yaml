version: v2
lint:
  use: [STANDARD, COMMENTS]
  # The health protocol's names are gRPC's, not ours.
  ignore: [grpc/health/v1/health.proto]
