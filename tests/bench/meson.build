executable('bench-scale', 'scale.c', '../unit/pipeline/lab.c', dependencies: support)
