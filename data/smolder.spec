# The preload library is private.
%global __provides_exclude_from ^%{_libdir}/smolder/

Name:           smolder
Version:        0.1.0
Release:        1%{?dist}
Summary:        Whole-system profiler

# Smolder is MIT OR Apache-2.0, and its BPF programs MIT OR GPL-2.0-only. The rest comes from the
# crates that are linked into it, which LICENSE.dependencies lists.
License:        0BSD AND Apache-2.0 AND BSD-2-Clause AND BSD-3-Clause AND MIT AND Zlib AND (0BSD OR MIT OR Apache-2.0) AND (0BSD OR Unlicense) AND (Apache-2.0 WITH LLVM-exception OR Apache-2.0 OR MIT) AND (LGPL-2.1-only OR BSD-2-Clause) AND (MIT OR Apache-2.0) AND (MIT OR GPL-2.0-only) AND (MIT OR Zlib OR Apache-2.0) AND (Unlicense OR MIT)
# `./dev rpm` makes both archives from a checkout.
Source0:        %{name}-%{version}.tar.xz
Source1:        %{name}-%{version}-vendor.tar.xz

# The unwinder knows these two.
ExclusiveArch:  x86_64 aarch64

BuildRequires:  appstream
BuildRequires:  cargo-rpm-macros >= 26
BuildRequires:  clang
BuildRequires:  desktop-file-utils
BuildRequires:  gcc
BuildRequires:  gettext
BuildRequires:  kernel-headers
BuildRequires:  libxml2
BuildRequires:  meson >= 1.0
BuildRequires:  pkgconfig(gtk4) >= 4.8
BuildRequires:  pkgconfig(libadwaita-1) >= 1.2
BuildRequires:  pkgconfig(libbpf) >= 1.1
BuildRequires:  pkgconfig(libelf)
BuildRequires:  pkgconfig(libzstd)
BuildRequires:  pkgconfig(polkit-gobject-1)
BuildRequires:  pkgconfig(zlib)
# For the DTD of policies, which polkit-devel does not bring.
BuildRequires:  polkit
BuildRequires:  rust >= 1.95
BuildRequires:  shared-mime-info
# For systemd-analyze.
BuildRequires:  systemd
BuildRequires:  systemd-rpm-macros

Requires:       %{name}-cli%{?_isa} = %{version}-%{release}
Requires:       %{name}-daemon%{?_isa} = %{version}-%{release}
Requires:       hicolor-icon-theme

%description
Smolder profiles one program or the whole system, with complete stacks even
where there are no frame pointers. Waiting, D-Bus calls, counters, marks and
logs share one timeline with the samples.

This package holds the desktop app, and brings the command line and the daemon.

%package        cli
Summary:        Whole-system profiler: the command line
Recommends:     %{name}-daemon%{?_isa} = %{version}-%{release}
Recommends:     elfutils-debuginfod-client

%description    cli
Records, reports, compares and converts profiles. It needs no display.

%package        daemon
Summary:        Whole-system profiler: the system service
Requires:       dbus-common
Requires:       polkit

%description    daemon
Lets users whom polkit authorizes profile the kernel and every process. It
starts on demand and exits when idle.

%prep
%autosetup -a1
%cargo_prep -v vendor

%build
%meson -Dcap_sys_admin=false -Dsystemd_unit_dir=%{_unitdir}
%meson_build
%{cargo_license_summary}
%{cargo_license} > LICENSE.dependencies
%{cargo_vendor_manifest}

%install
%meson_install
%find_lang %{name}

%check
export SMOLDER_NO_SKIPS=1
%meson_test

%post daemon
%systemd_post smolderd.service

%preun daemon
%systemd_preun smolderd.service

# No restart on upgrade: it would end running recordings, and the daemon exits by itself.
%postun daemon
%systemd_postun smolderd.service

%files -f %{name}.lang
%doc README.md docs
%{_bindir}/smolder-gui
%{_datadir}/applications/org.smolder.Smolder.desktop
%{_datadir}/icons/hicolor/scalable/apps/org.smolder.Smolder.svg
%{_datadir}/icons/hicolor/symbolic/apps/org.smolder.Smolder-symbolic.svg
%{_datadir}/mime/packages/org.smolder.Smolder.xml
%{_mandir}/man1/smolder-gui.1*
%{_metainfodir}/org.smolder.Smolder.metainfo.xml

%files cli
%license LICENSE-APACHE LICENSE-MIT LICENSE.dependencies cargo-vendor.txt
%{_bindir}/smolder
%{_libdir}/%{name}/
%{_libexecdir}/%{name}/
%{_mandir}/man1/smolder.1*
%{_mandir}/man1/smolder-*.1*
%exclude %{_mandir}/man1/smolder-gui.1*
%{bash_completions_dir}/smolder.bash
%{fish_completions_dir}/smolder.fish
%{zsh_completions_dir}/_smolder

%files daemon
%license LICENSE-APACHE LICENSE-MIT LICENSE.dependencies cargo-vendor.txt
%{_datadir}/dbus-1/system-services/org.smolder.Profiler1.service
%{_datadir}/dbus-1/system.d/org.smolder.Profiler1.conf
%{_datadir}/polkit-1/actions/org.smolder.policy
%{_libexecdir}/smolderd
%{_mandir}/man8/smolderd.8*
%{_unitdir}/smolderd.service

%changelog
* Fri Dec 25 2026 Smolder maintainers - 0.1.0-1
- First release
