subdir('daemon')
subdir('http')
subdir('monitor')
subdir('sa')
