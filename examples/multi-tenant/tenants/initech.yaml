groups:
  - {name: initech, members: ["node[21-24] mlx5_0"]}

partitions:
  - {name: initech, pkey: 0x0103, index0: true, ipoib: true, full: [group:initech]}

guardrails:
  never:
    - {from: [group:initech], to: [group:acme, group:globex], reason: separate customers}
  protected: [initech]
