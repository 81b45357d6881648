executable('bench-guardrails', 'guardrails.c', dependencies: support)
executable('bench-history', 'history.c', dependencies: core)
executable('bench-routes', 'fabrics.c', 'routes.c', dependencies: support)
executable('bench-scale', 'fabrics.c', 'scale.c', dependencies: support)
