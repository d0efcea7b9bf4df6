# dpkg and rpm are called directly, as the apt and dnf modules want a repository at hand.
- name: Check the kind of package
  ansible.builtin.assert:
    that: condor_dedicated_package is regex('\.(deb|rpm|pyz)$')
    fail_msg: condor_dedicated_package must be a .deb, an .rpm or a .pyz
    quiet: true

- name: Copy the package
  ansible.builtin.copy:
    src: "{{ condor_dedicated_package }}"
    dest: "{{ '/usr/local/bin/condor-dedicated' if kind == '.pyz' else '/var/cache/condor-dedicated' ~ kind }}"
    owner: root
    mode: "{{ '0755' if kind == '.pyz' else '0644' }}"
  register: condor_dedicated_copy
  diff: false

- name: See whether it is installed
  ansible.builtin.shell: "{{ is_installed[kind] }}"
  vars:
    is_installed:
      .deb: >-
        [ "$(dpkg-query -Wf '${db:Status-Status} ${Version}' condor-dedicated)" =
        "installed $(dpkg-deb -f /var/cache/condor-dedicated.deb Version)" ]
      .rpm: rpm -q "$(rpm -qp /var/cache/condor-dedicated.rpm)"
  register: condor_dedicated_query
  when: kind != '.pyz'
  check_mode: false
  changed_when: false
  failed_when: false

- name: Install it
  ansible.builtin.command: "{{ install[kind] }} /var/cache/condor-dedicated{{ kind }}"
  vars:
    install:
      .deb: dpkg --install
      .rpm: rpm --upgrade --oldpackage
  register: condor_dedicated_install
  when: kind != '.pyz' and condor_dedicated_query.rc != 0
  changed_when: true

- name: Pass on what the package says
  ansible.builtin.debug:
    msg: "{{ said }}"
  vars:
    said: "{{ condor_dedicated_install.stdout_lines | default([]) | select('match', 'condor-dedicated: ') | list }}"
  when: said | length > 0
