# @summary Makes this host a dedicated resource of HTCondor, with `condor-dedicated init`.
#
# The parameters from `scheduler` to `reserve_after` are init's flags. Give the scheduler, so that a run does
# not depend on the collector.
#
# @param ensure absent removes the fragment.
# @param force Replaces a fragment that was edited, but also accepts a schedd that the collector does not know.
# @param apply false only writes the fragment, as for an image or a pool that is down.
# @param config_dir The last folder of LOCAL_CONFIG_DIR. init finds it for itself: this keeps the fragment
#   from being purged.
# @param timeout Seconds for each call of an HTCondor tool.
# @param wait Seconds for each daemon to show the change.
class condor_dedicated (
  Optional[String[1]]                                    $scheduler            = undef,
  Array[Enum['execute', 'submit', 'central-manager']]    $role                 = [],
  Optional[Enum['opportunistic', 'prefer', 'dedicated']] $policy               = undef,
  Optional[Enum['keep', 'static', 'whole-machine']]      $slots                = undef,
  Optional[String[1]]                                    $group                = undef,
  Optional[Integer[0]]                                   $unused_claim_timeout = undef,
  Optional[Boolean]                                      $fifo                 = undef,
  Optional[Enum['all', 'health', 'none']]                $keep_start           = undef,
  Optional[Boolean]                                      $turns                = undef,
  Optional[Enum['quick', 'keep']]                        $timers               = undef,
  Optional[Integer[0]]                                   $reserve_after        = undef,
  Enum['present', 'absent']                              $ensure               = 'present',
  Boolean                                                $force                = false,
  Boolean                                                $apply                = true,
  String[1]                                              $executable           = 'condor-dedicated',
  String[1]                                              $config_dir           = '/etc/condor/config.d',
  Integer[1]                                             $timeout              = 30,
  Integer[1]                                             $wait                 = 120,
) {
  $values = {
    'scheduler'            => $scheduler,
    'policy'               => $policy,
    'slots'                => $slots,
    'group'                => $group,
    'unused-claim-timeout' => $unused_claim_timeout,
    'keep-start'           => $keep_start,
    'timers'               => $timers,
    'reserve-after'        => $reserve_after,
    'timeout'              => $timeout,
    'wait'                 => $wait,
  }
  $switches = {
    'fifo'     => $fifo == true,
    'no-fifo'  => $fifo == false,
    'turns'    => $turns == true,
    'no-turns' => $turns == false,
    'remove'   => $ensure == 'absent',
    'force'    => $force,
    'reconfig' => $apply,
  }
  # An array, so that no shell reads the values.
  $init = [
    $executable,
    'init',
    $role.map |$one| { "--role=${one}" },
    $values.filter |$flag, $value| { $value != undef }.map |$flag, $value| { "--${flag}=${value}" },
    $switches.filter |$flag, $on| { $on }.map |$flag, $on| { "--${flag}" },
  ].flatten

  # A daemon that lags behind the file counts too, so that this run finishes one that was cut short.
  $settled = $apply ? {
    true  => 'report=$("$@") && printf %s "$report" | grep -q \'"needs": *"nothing"\'',
    false => '"$@"',
  }

  # A purge spares every file that Puppet manages. The content, and whether it exists, are left to init.
  file { "${config_dir}/80-dedicated.config":
    mode => '0644',
  }
  -> exec { 'condor-dedicated init':
    command   => $init,
    unless    => [['sh', '-c', $settled, 'sh'] + $init + ['--check', '--detailed-exitcodes', '--format=json']],
    path      => ['/usr/local/bin', '/usr/bin', '/bin', '/usr/sbin', '/sbin'],
    logoutput => true,
    timeout   => 0, # init keeps its own limits, and undoes a change that does not take effect
  }
}
