# Sixteen switches in a ring, with chords to the fifth next: no tree, torus or dragonfly. With `vls: 1` the routes are
# a little longer, and applications need not ask the SA for their SL.
#
#   fabctl plan -f examples/layered/fabric.yaml --sim declared
version: 1

topology:
  switches: ["sw[01-16]"]
  hosts: ["node[01-48] mlx5_0"]
  links:
    - {from: "sw[01-16]:[1-3]", to: "node[01-48] mlx5_0:1"}
    - {from: "sw[01-16]:4", to: "sw[02-16,01]:5"}
    - {from: "sw[01-16]:6", to: "sw[06-16,01-05]:7"}

qos:
  vls: 4

routing:
  engine: layered
