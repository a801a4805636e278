version: v2
modules:
  - path: protos
lint:
  use:
    - STANDARD
    # The reference is generated from these comments.
    - COMMENT_RPC
    - COMMENT_SERVICE
breaking:
  use:
    - FILE
