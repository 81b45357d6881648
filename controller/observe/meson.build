subdir('doctor')
subdir('health')
subdir('map')
subdir('trace')
