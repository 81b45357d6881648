sources += files('hook.c')
