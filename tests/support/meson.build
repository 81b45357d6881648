support_sources += files(
)
