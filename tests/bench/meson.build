executable('bench-routes', 'fabrics.c', 'routes.c', dependencies: support)
executable('bench-scale', 'fabrics.c', 'scale.c', '../unit/pipeline/lab.c', dependencies: support)
