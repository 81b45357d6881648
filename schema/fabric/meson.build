sources += files(
  'counters.c',
  'devices.c',
  'dump.c',
  'dump_format.c',
  'dump_records.c',
  'dump_rows.c',
  'dump_scan.c',
  'fabric.c',
  'finding.c',
  'path.c',
  'routes.c',
  'snapshot.c',
)
