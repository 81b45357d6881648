# A cluster that is rented out by the server. The operator owns this file, and each tenant has one under tenants/:
# adding a tenant is adding a file, and offboarding one is deleting its file. Each protects its partition, so taking
# servers from a tenant needs --allow-disruption.
#
#   fabctl plan -f examples/multi-tenant/fabric.yaml --sim declared
version: 1
include:
  # A tenant's file cannot change the subnet or the default partition, nor take a server that another tenant has.
  - {path: "tenants/*.yaml", only: [groups, partitions, guardrails], exclusive: true}

topology:
  unexpected: isolate              # a device that is not listed here gets no partition and no route
  link: {width: 4x, speed: hdr}
  switches:
    - {name: "leaf[1-4]", role: leaf}
    - {name: "spine[1-2]", role: spine}
  hosts:
    - {name: "mgmt1 mlx5_0", role: service}
    - {name: "stor[1-2] mlx5_0", role: storage}
    - {name: "node[01-32] mlx5_0", role: compute}
  links:
    # Tenants are root on their servers, and can rename them. The cable says who a server is.
    - {from: "leaf[1-4]:[1-8]", to: "node[01-32] mlx5_0"}
    - {from: "leaf1:20", to: "mgmt1 mlx5_0"}
    - {from: "leaf[3-4]:20", to: "stor[1-2] mlx5_0"}
    - {from: "leaf[1-4]:[33-40]", to: "spine[1-2]:[1-16]", pattern: mesh}

groups:
  - {name: storage, members: ["stor[1-2] mlx5_0"]}

partitions:
  # Every server reaches the manager and the storage here. Limited members cannot reach one another.
  - {name: default, ipoib: true, full: [self, group:storage], limited: [all]}

guardrails:
  always:
    - {from: ["node[01-32] mlx5_0"], to: [group:storage], reason: storage comes with every server}
  max_disrupted_ports: 16
