groups:
  - {name: initech, members: ["node[21-24] mlx5_0"]}

partitions:
  - {name: initech, pkey: 0x0103, exclusive: true, index0: true, ipoib: true, full: [group:initech]}

guardrails:
  protected: [initech]
