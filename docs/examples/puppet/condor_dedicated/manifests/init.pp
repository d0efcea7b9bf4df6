# @summary Makes this host a dedicated resource of HTCondor, with `condor-dedicated init`.
#
# The parameters from `scheduler` to `reserve_after` are init's flags. Give the scheduler, so that a run does
# not depend on the collector.
#
# @param package A .deb, an .rpm or a .pyz to install first, such as puppet:///modules/site/condor-dedicated.pyz.
#   Without one the host must have the program.
# @param ensure absent removes the fragment.
# @param force Replaces a fragment that was edited, but also accepts a schedd that the collector does not know,
#   and removes the fragment from under running jobs.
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
  Optional[Enum['rules', 'all', 'health', 'none']]       $keep_start           = undef,
  Optional[Boolean]                                      $turns                = undef,
  Optional[Boolean]                                      $planner              = undef,
  Array[String[1]]                                       $max_cores            = [],
  Optional[String[1]]                                    $max_time             = undef,
  Optional[String[1]]                                    $default_time         = undef,
  Optional[Enum['quick', 'schedd', 'keep']]              $timers               = undef,
  Optional[Integer[0]]                                   $reserve_after        = undef,
  Optional[Pattern[/\.(deb|rpm|pyz)\z/]]                 $package              = undef,
  Enum['present', 'absent']                              $ensure               = 'present',
  Boolean                                                $force                = false,
  Boolean                                                $apply                = true,
  Optional[String[1]]                                    $executable           = undef,
  String[1]                                              $config_dir           = '/etc/condor/config.d',
  Integer[1]                                             $timeout              = 30,
  Integer[1]                                             $wait                 = 120,
) {
  if $package {
    class { 'condor_dedicated::install':
      source => $package,
      before => Exec['condor-dedicated init'],
    }
    contain condor_dedicated::install
  }
  $installed = $package ? {
    undef    => 'condor-dedicated',
    /\.pyz$/ => '/usr/local/bin/condor-dedicated',
    default  => '/usr/bin/condor-dedicated',
  }

  $values = {
    'scheduler'            => $scheduler,
    'policy'               => $policy,
    'slots'                => $slots,
    'group'                => $group,
    'unused-claim-timeout' => $unused_claim_timeout,
    'keep-start'           => $keep_start,
    'max-time'             => $max_time,
    'default-time'         => $default_time,
    'timers'               => $timers,
    'reserve-after'        => $reserve_after,
    'timeout'              => $timeout,
    'wait'                 => $wait,
  }
  $switches = {
    'fifo'       => $fifo == true,
    'no-fifo'    => $fifo == false,
    'turns'      => $turns == true,
    'no-turns'   => $turns == false,
    'planner'    => $planner == true,
    'no-planner' => $planner == false,
    'remove'     => $ensure == 'absent',
    'force'      => $force,
    'reconfig'   => $apply,
  }
  # An array, so that no shell reads the values.
  $init = [
    $executable.lest || { $installed },
    'init',
    $role.map |$one| { "--role=${one}" },
    $max_cores.map |$one| { "--max-cores=${one}" },
    $values.filter |$flag, $value| { $value != undef }.map |$flag, $value| { "--${flag}=${value}" },
    $switches.filter |$flag, $on| { $on }.map |$flag, $on| { "--${flag}" },
  ].flatten

  # A daemon that lags behind the file counts too, so that this run finishes one that was cut short.
  $settled = $apply ? {
    true  => 'report=$("$@") && printf %s "$report" | grep -q \'"needs": *"nothing"\'',
    false => '"$@"',
  }

  # Under --noop the program may have yet to come, and Puppet takes status 127 for a failure: hence `exit 1`.
  $check = ['--check', '--detailed-exitcodes', '--format=json']
  $path = ['/usr/local/bin', '/usr/bin', '/bin', '/usr/sbin', '/sbin']

  # A real run logs init's report, with each waiver. Under --noop no command runs, so the agent logs the report
  # of init --check while it works out a parameter, whose value is then /.
  $preview = ['/bin/sh', '-c', "PATH=${path.join(':')}; \"\$@\" --check 2>&1 || true", 'sh'] + $init
  $logged = Deferred('notice', [Deferred('generate', $preview)])
  $cwd = if $facts['clientnoop'] { Deferred('dig', [[$logged, '/'], 1]) }

  # A purge spares every file that Puppet manages. The content, and whether it exists, are left to init.
  file { "${config_dir}/80-dedicated.config":
    mode => '0644',
  }
  -> exec { 'condor-dedicated init':
    command   => $init,
    unless    => [['sh', '-c', "${settled} || exit 1", 'sh'] + $init + $check],
    path      => $path,
    cwd       => $cwd,
    logoutput => true,
    timeout   => 0, # init keeps its own limits, and undoes a change that does not take effect
  }
}
