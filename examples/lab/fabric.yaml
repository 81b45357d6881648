# Two hosts and one cable, with no switch. Use the names that `ibnetdiscover` shows for yours.
#
#   fabctl plan -f examples/lab/fabric.yaml --sim declared
version: 1

topology:
  hosts: ["left mlx5_0", "right mlx5_0"]
  links:
    - {from: "left mlx5_0:1", to: "right mlx5_0:1", width: 4x}

partitions:
  - {name: default, ipoib: true, mtu: 4096, full: [all]}
