sources += files(
  'call.c',
  'call_server.c',
  'exchange.c',
  'replica.c',
  'shipment.c',
)
