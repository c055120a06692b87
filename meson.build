project(
  'smolder',
  version: run_command('sed', '-n', 's/^version = "\\(.*\\)"/\\1/p', files('Cargo.toml'), check: true).stdout().strip(),
  license: '(MIT OR Apache-2.0) AND (MIT OR GPL-2.0-only)',
  meson_version: '>= 1.0',
)

i18n = import('i18n')

app_id = 'org.smolder.Smolder'
gui = get_option('gui')
prefix = get_option('prefix')
bindir = prefix / get_option('bindir')
datadir = prefix / get_option('datadir')
libexecdir = prefix / get_option('libexecdir')
pkglibdir = prefix / get_option('libdir') / 'smolder'

# Cargo finds these itself; looking here gives the clearer error.
dependency('libbpf', version: '>= 1.1')
dependency('libelf')
dependency('libzstd')
dependency('polkit-gobject-1')
dependency('zlib')

# Cargo alone does without it, but a package should not lose its BPF programs unnoticed.
clang = find_program('clang', required: host_machine.cpu_family() == 'x86_64')

products = ['smolder', 'smolderd', 'libsmolder_preload.so']
product_dirs = [bindir, libexecdir, pkglibdir]
if gui
  dependency('gtk4', version: '>= 4.8')
  dependency('libadwaita-1', version: '>= 1.2')
  products += 'smolder-gui'
  product_dirs += bindir
endif

programs = custom_target(
  'programs',
  command: [files('build-aux/cargo.sh'), get_option('profile'), '@DEPFILE@', '@OUTPUT@'],
  env: {
    'CARGO': find_program('cargo', version: '>= 1.95').full_path(),
    'CLANG': clang.found() ? clang.full_path() : 'clang',
    'SMOLDER_LIBEXECDIR': libexecdir,
    'SMOLDER_LOCALEDIR': prefix / get_option('localedir'),
    'SMOLDER_PKGLIBDIR': pkglibdir,
  },
  output: products,
  depfile: 'programs.d',
  depend_files: ['Cargo.toml', 'Cargo.lock'],
  console: true,
  install: true,
  install_dir: product_dirs,
)

# Not in bindir, where it would collide with Sysprof's own.
link_dir = libexecdir / 'smolder'
install_symlink(
  'sysprof-cli',
  install_dir: link_dir,
  pointing_to: run_command('realpath', '-ms', '--relative-to', link_dir, bindir / 'smolder', check: true).stdout().strip(),
)

subdir('data')
if gui
  subdir('po')
endif
