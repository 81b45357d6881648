subdir('execute')
subdir('plan')
subdir('state')
