# What `meson install` puts in place beside the program.
data_dir = get_option('datadir') / 'fabctl'
top = meson.project_source_root()

install_data(top / 'schema/spec/fabric.schema.json', install_dir: data_dir)
install_subdir(top / 'examples', install_dir: data_dir)
foreach directory : ['ci', 'git', 'monitoring', 'slurm']
  install_subdir(directory, install_dir: data_dir / 'contrib')
endforeach

# The manual is laid out as in the source, so that its links work.
doc_dir = get_option('datadir') / 'doc/fabctl'
install_data(top / 'README.md', top / 'CHANGELOG.md', top / 'LICENSE', install_dir: doc_dir)
install_subdir(top / 'docs', install_dir: doc_dir)
install_data(top / 'tests/kernel/README.md', install_dir: doc_dir / 'tests/kernel')
foreach directory : ['contrib', 'examples']
  install_symlink(directory, pointing_to: '../../fabctl' / directory, install_dir: doc_dir)
endforeach

install_data(
  'completions/fabctl.bash',
  rename: 'fabctl',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
install_data('completions/_fabctl', install_dir: get_option('datadir') / 'zsh/site-functions')

# The units name the program without a path, so that they also work when copied from the source.
installed_program = get_option('prefix') / get_option('bindir') / 'fabctl'
foreach unit : ['fabctl.service', 'fabctl@.service', 'fabctl-audit.service', 'fabctl-audit.timer']
  custom_target(
    unit,
    input: 'systemd' / unit,
    output: unit,
    command: ['sed', '/^Exec/s|=fabctl |=' + installed_program + ' |', '@INPUT@'],
    capture: true,
    install: true,
    install_dir: get_option('unitdir'),
  )
endforeach

scdoc = find_program('scdoc', native: true, required: get_option('man'))
if scdoc.found()
  foreach page : [
    ['fabctl', '1', 'commands.md', 'keep an InfiniBand fabric equal to a YAML file'],
    ['fabric.yaml', '5', 'fabric-yaml.md', 'what an InfiniBand fabric should hold'],
  ]
    name = page[0] + '.' + page[1]
    custom_target(
      name,
      input: top / 'docs' / page[2],
      output: name,
      command: [find_program('man/from-markdown'), scdoc, '@INPUT@', name, page[3]],
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man' + page[1],
    )
  endforeach
endif
