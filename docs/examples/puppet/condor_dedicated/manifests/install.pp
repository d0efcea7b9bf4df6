# @summary Installs condor-dedicated from one file, with no repository.
#
# @param source A .deb, an .rpm or a .pyz, as the source of a `file`.
# @api private
class condor_dedicated::install (String[1] $source) {
  $kind = $source[-3, 3]
  $copy = "/var/cache/condor-dedicated.${kind}"

  if $kind == 'pyz' {
    file { '/usr/local/bin/condor-dedicated':
      ensure    => file,
      source    => $source,
      owner     => 'root',
      mode      => '0755',
      show_diff => false,
    }
  } else {
    # An exec, as a `package` fails under --noop while the file has yet to come.
    [$install, $is_installed] = $kind ? {
      'deb' => [
        "dpkg --install ${copy}",
        "[ \"\$(dpkg-query -Wf '\${db:Status-Status} \${Version}' condor-dedicated)\" = \"installed \$(dpkg-deb -f ${copy} Version)\" ]",
      ],
      'rpm' => ["rpm --upgrade --oldpackage ${copy}", "rpm -q \"\$(rpm -qp ${copy})\""],
    }
    file { $copy:
      ensure    => file,
      source    => $source,
      owner     => 'root',
      mode      => '0644',
      show_diff => false,
    }
    -> exec { 'install condor-dedicated':
      command   => $install,
      unless    => $is_installed,
      provider  => shell,
      path      => ['/usr/bin', '/bin', '/usr/sbin', '/sbin'],
      logoutput => true,
    }
  }
}
