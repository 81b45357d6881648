groups:
  - {name: acme, members: ["node[01-12] mlx5_0"]}

partitions:
  - {name: acme, pkey: 0x0101, exclusive: true, index0: true, ipoib: true, full: [group:acme]}

guardrails:
  protected: [acme]
