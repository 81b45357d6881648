subdir('driver')
subdir('execute')
subdir('plan')
subdir('state')
