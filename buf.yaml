version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  except:
    # The services are Adapters, Device and Render.
    - SERVICE_SUFFIX
  ignore:
    # Its names are gRPC's.
    - proto/grpc
  ignore_only:
    # Device.Connect streams every kind of Request and Reply.
    RPC_REQUEST_STANDARD_NAME:
      - proto/kiln/v1/device.proto
    RPC_RESPONSE_STANDARD_NAME:
      - proto/kiln/v1/device.proto
    # Spoken only between programs of one build.
    PACKAGE_VERSION_SUFFIX:
      - proto/kiln/internal
