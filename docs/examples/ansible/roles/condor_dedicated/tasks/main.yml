- name: Install the package
  ansible.builtin.include_tasks: install.yml
  vars:
    kind: "{{ condor_dedicated_package[-4:] }}"
  when: condor_dedicated_package | length > 0

- name: Write the fragment
  condor_dedicated_init:
    executable: "{{ condor_dedicated_executable }}"
    settings: "{{ condor_dedicated_settings }}"
    state: "{{ condor_dedicated_state }}"
    force: "{{ condor_dedicated_force }}"
    timeout: "{{ condor_dedicated_timeout }}"
  register: condor_dedicated_result
  # Check mode cannot ask a program that it has not installed.
  when: >-
    not ansible_check_mode or
    not (condor_dedicated_copy.changed | default(false) or condor_dedicated_query.rc | default(0) != 0)
  # A daemon that lags behind the file counts too, so that this run finishes one that was cut short.
  changed_when: >-
    condor_dedicated_result.changed or
    (condor_dedicated_apply | bool and condor_dedicated_result.needs | default('nothing') != 'nothing')
  notify: Reconfigure HTCondor

- name: Run the handler before doctor looks
  ansible.builtin.meta: flush_handlers

- name: Ask doctor
  vars:
    schedd: "{{ condor_dedicated_result.settings.scheduler | default('') }}"
  ansible.builtin.command:
    argv: >-
      {{ [condor_dedicated_executable, 'doctor']
         + ['--wait=' ~ condor_dedicated_wait, '--timeout=' ~ condor_dedicated_timeout]
         + (['--name=' ~ schedd] if schedd else [])
         + condor_dedicated_doctor_ignore | map('regex_replace', '^', '--ignore=') | list }}
    expand_argument_vars: false
  register: condor_dedicated_doctor
  run_once: true
  when: condor_dedicated_apply | bool and condor_dedicated_state == 'present' and not ansible_check_mode
  changed_when: false
  # 1 is warnings.
  failed_when: condor_dedicated_doctor.rc not in [0, 1]
