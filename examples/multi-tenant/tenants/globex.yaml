groups:
  - {name: globex, members: ["node[13-20] mlx5_0"]}

partitions:
  - {name: globex, pkey: 0x0102, exclusive: true, index0: true, ipoib: true, full: [group:globex]}

guardrails:
  protected: [globex]
