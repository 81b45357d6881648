sources += files(
  'driver.c',
  'writes.c',
)
