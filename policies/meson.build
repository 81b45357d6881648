sources += files(
)
subdir('cabling')
subdir('guardrails')
subdir('multicast')
subdir('routing')
subdir('verify')
