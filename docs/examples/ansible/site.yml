- name: Let the pool run parallel jobs
  hosts: condor_execute:condor_submit:condor_central_manager
  become: true
  roles:
    - condor_dedicated
