subdir('discover')
subdir('mad')
subdir('sim')
