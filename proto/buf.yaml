version: v2
lint:
  use:
    - STANDARD
  # Others have fixed these names.
  ignore:
    - grpc
    - kubelet
breaking:
  use:
    - FILE
