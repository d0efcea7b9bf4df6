# init's settings, by flag: scheduler, role, policy, slots, group, keep_start, unused_claim_timeout, fifo,
# turns, planner, max_cores, max_time, default_time, timers, reserve_after. Quote a time, as YAML reads
# 2:00:00 as a number.
# Give the scheduler, so that a run does not depend on the collector.
condor_dedicated_settings: {}

# A .deb, an .rpm or a .pyz on the controller, to install first. Without one the hosts must have the program.
condor_dedicated_package: ""

# absent removes the fragment.
condor_dedicated_state: present

# init --force: replaces a fragment that was edited, but also accepts a schedd that the collector does not know,
# and removes the fragment from under running jobs.
condor_dedicated_force: false

# false only writes the fragment, as for an image or a pool that is down: no reconfig, and no doctor.
condor_dedicated_apply: true

condor_dedicated_executable: >-
  {{ {'.deb': '/usr/bin/', '.rpm': '/usr/bin/', '.pyz': '/usr/local/bin/'}.get(condor_dedicated_package[-4:], '')
  }}condor-dedicated

# Seconds: for each call of an HTCondor tool, and for the daemons and then doctor to show the change.
condor_dedicated_timeout: 30
condor_dedicated_wait: 120

# One user's impossible job should not fail a roll-out.
condor_dedicated_doctor_ignore:
  - concurrency-limit
  - invalid-job
  - job-held
  - job-requirements
  - not-enough-resources
  - request-exceeds-slot
