# A rail-optimized GPU cluster: 32 servers of 8 adapters, with storage and two management hosts.
# Adapter n of every server is on leaf n, so that a collective on one rail never leaves its switch.
#
#   fabctl plan -f examples/gpu-cluster/fabric.yaml --sim declared
version: 1

subnet:
  manager:
    priority: 14
    allowed: [group:management]

topology:
  link: {width: 4x, speed: ndr}
  switches:
    - {name: "rail[0-7]", role: leaf}
    - {name: services, role: leaf}
    - {name: "spine[1-8]", role: spine}
  hosts:
    - {name: "mgmt[1-2] mlx5_0", role: service}
    - {name: "gpu[001-032] mlx5_[0-7]", role: compute}
    - {name: "stor[1-8] mlx5_0", role: storage}
  links:
    - {from: "services:[1-2]", to: "mgmt[1-2] mlx5_0"}
    - {from: "services:[9-16]", to: "stor[1-8] mlx5_0"}
    - {from: "rail0:[1-32]", to: "gpu[001-032] mlx5_0"}
    - {from: "rail1:[1-32]", to: "gpu[001-032] mlx5_1"}
    - {from: "rail2:[1-32]", to: "gpu[001-032] mlx5_2"}
    - {from: "rail3:[1-32]", to: "gpu[001-032] mlx5_3"}
    - {from: "rail4:[1-32]", to: "gpu[001-032] mlx5_4"}
    - {from: "rail5:[1-32]", to: "gpu[001-032] mlx5_5"}
    - {from: "rail6:[1-32]", to: "gpu[001-032] mlx5_6"}
    - {from: "rail7:[1-32]", to: "gpu[001-032] mlx5_7"}
    # Four cables from each rail to each spine, and two from the services switch.
    - {from: "rail[0-7]:[33-64]", to: "spine[1-8]:[1-32]", pattern: mesh}
    - {from: "services:[33-48]", to: "spine[1-8]:[33-34]", pattern: mesh}

groups:
  - {name: management, members: ["mgmt[1-2] mlx5_0"]}
  - {name: storage, members: ["stor[1-8] mlx5_0"]}
  - {name: production, members: ["gpu[001-016] mlx5_[0-7]"]}
  - {name: research, members: ["gpu[017-032] mlx5_[0-7]"]}

partitions:
  # Everybody reaches management, and nobody else, through the default partition.
  - {name: default, ipoib: true, full: [self, group:management], limited: [all]}
  - {name: production, pkey: 0x0010, index0: true, ipoib: true, mtu: 4096, class: compute, full: [group:production]}
  - {name: research, pkey: 0x0020, index0: true, ipoib: true, mtu: 4096, class: compute, full: [group:research]}
  # Limited members reach the storage, but not one another.
  - {name: storage, pkey: 0x0100, ipoib: true, mtu: 4096, class: storage,
     full: [group:storage], limited: [group:production, group:research]}

qos:
  vls: 2
  classes:
    - {name: compute, sl: 0, vl: 0, weight: 192}
    - {name: storage, sl: 1, vl: 1, weight: 64}

guardrails:
  never:
    - {from: [group:production], to: [group:research], reason: experiments stay away from production}
  always:
    - {from: [group:production, group:research], to: [group:storage], reason: every job needs its data}
  protected: [production, storage]
