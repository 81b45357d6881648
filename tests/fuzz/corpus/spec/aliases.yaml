version: 1
partitions:
  - &tenant {name: a, pkey: 1, ipoib: true, full: &hosts ["at:leaf[1-2]:[1-4]"]}
  - {<<: *tenant, name: b, pkey: 2, limited: *hosts}
