po_dir = meson.project_source_root() / 'po'

# The daemon

on_debian = import('fs').exists('/etc/debian_version')
sys_admin = get_option('cap_sys_admin')
unit_dir = prefix / get_option('systemd_unit_dir')
if sys_admin == 'true' or (sys_admin == 'auto' and on_debian)
  install_data('debian-kernel.conf', install_dir: unit_dir / 'smolderd.service.d')
endif

unit = configure_file(
  input: 'smolderd.service.in',
  output: '@BASENAME@',
  configuration: {'libexecdir': libexecdir},
  install_dir: unit_dir,
)
configure_file(
  input: 'org.smolder.Profiler1.service.in',
  output: '@BASENAME@',
  configuration: {'libexecdir': libexecdir},
  install_dir: datadir / 'dbus-1/system-services',
)
bus_policy = files('org.smolder.Profiler1.conf')
install_data(bus_policy, install_dir: datadir / 'dbus-1/system.d')
polkit_policy = i18n.merge_file(
  input: 'org.smolder.policy.in',
  output: '@BASENAME@',
  po_dir: po_dir,
  install: true,
  install_dir: datadir / 'polkit-1/actions',
)
install_man('man/smolderd.8')

# The command line

custom_target(
  'manuals',
  input: programs[0],
  command: ['env', programs[0].full_path(), 'generate-manuals', '@OUTDIR@'],
  output: ['man1', 'smolder.bash', '_smolder', 'smolder.fish'],
  install: true,
  install_dir: [
    get_option('mandir'),
    datadir / 'bash-completion/completions',
    datadir / 'zsh/site-functions',
    datadir / 'fish/vendor_completions.d',
  ],
)

# Each check is a program and its arguments. A missing program skips its check, or fails it where
# skips are forbidden.
skip = '[ -n "$SMOLDER_NO_SKIPS" ] || exit 77'
checks = {
  'bus-policy': ['xmllint', '--noout', '--nonet', bus_policy],
  'polkit-policy': [
    'xmllint', '--noout', '--nonet', '--dtdvalid', '/usr/share/polkit-1/policyconfig-1.dtd', polkit_policy,
  ],
  'unit': ['systemd-analyze', 'security', '--offline=true', '--threshold=40', unit],
}

# The app

if gui
  desktop_file = i18n.merge_file(
    type: 'desktop',
    input: app_id + '.desktop.in',
    output: '@BASENAME@',
    po_dir: po_dir,
    install: true,
    install_dir: datadir / 'applications',
  )
  metainfo = i18n.merge_file(
    input: app_id + '.metainfo.xml.in',
    output: '@BASENAME@',
    po_dir: po_dir,
    install: true,
    install_dir: datadir / 'metainfo',
  )
  mime_types = i18n.merge_file(
    input: app_id + '.mime.xml.in',
    output: app_id + '.xml',
    po_dir: po_dir,
    install: true,
    install_dir: datadir / 'mime/packages',
  )
  icon = files('icons' / app_id + '.svg')
  symbolic_icon = files('icons' / app_id + '-symbolic.svg')
  install_data(icon, install_dir: datadir / 'icons/hicolor/scalable/apps')
  install_data(symbolic_icon, install_dir: datadir / 'icons/hicolor/symbolic/apps')
  install_man('man/smolder-gui.1')
  import('gnome').post_install(
    gtk_update_icon_cache: true,
    update_desktop_database: true,
    update_mime_database: true,
  )

  # The project has no public address. AppStream 1.0.2 and later fail on that unless told not to,
  # and versions before 1.0 fail on being told.
  validate = 'appstreamcli validate --no-net "$0"'
  validate += ' || @0@ --override url-homepage-missing=info'.format(validate)

  checks += {
    'desktop-file': ['desktop-file-validate', desktop_file],
    'metainfo': ['sh', '-c', 'command -v appstreamcli || ' + skip + '; ' + validate, metainfo],
    'mime-types-and-icons': ['xmllint', '--noout', '--nonet', mime_types, icon, symbolic_icon],
  }
endif

run_or_skip = 'command -v "$0" || ' + skip + '; exec "$0" "$@"'
foreach name, command : checks
  test(name, find_program('sh'), args: ['-c', run_or_skip, command])
endforeach
