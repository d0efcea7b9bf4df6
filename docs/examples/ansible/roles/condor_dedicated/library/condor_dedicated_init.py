"""An Ansible module that runs `condor-dedicated init`, with check and diff mode. It returns init's JSON."""

import json

from ansible.module_utils.basic import AnsibleModule

SETTINGS = {
    "scheduler": {"type": "str"},
    "role": {"type": "list", "elements": "str"},
    "policy": {"type": "str"},
    "slots": {"type": "str"},
    "group": {"type": "str"},
    "keep_start": {"type": "str"},
    "unused_claim_timeout": {"type": "int"},
    "fifo": {"type": "bool"},
    "turns": {"type": "bool"},
    "planner": {"type": "bool"},
    "max_cores": {"type": "list", "elements": "str"},
    "max_time": {"type": "str"},
    "default_time": {"type": "str"},
    "timers": {"type": "str"},
    "reserve_after": {"type": "int"},
}
ARGUMENTS = {
    "executable": {"type": "str", "default": "condor-dedicated"},
    "settings": {"type": "dict", "options": SETTINGS, "default": {}},
    "state": {"choices": ["present", "absent"], "default": "present"},
    "force": {"type": "bool", "default": False},
    "reconfig": {"type": "bool", "default": False},
    "timeout": {"type": "float"},
    "wait": {"type": "float"},
}


def flags(params):
    for name, value in {**params["settings"], "timeout": params["timeout"], "wait": params["wait"]}.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        elif isinstance(value, list):
            yield from (f"--{flag}={one}" for one in value)
        elif value is not None:
            yield f"--{flag}={value}"
    yield from (f"--{name}" for name in ("force", "reconfig") if params[name])
    if params["state"] == "absent":
        yield "--remove"


def init(module, *more):
    argv = [module.params["executable"], "init", "--format=json", *flags(module.params), *more]
    status, stdout, stderr = module.run_command(argv, expand_user_and_vars=False)
    if status != 0:
        module.fail_json(msg=stderr.strip(), rc=status, cmd=argv)
    return json.loads(stdout)


def main():
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    # init --diff writes nothing, so a real run in diff mode takes two calls.
    preview = init(module, "--diff") if module.check_mode or module._diff else {}
    report = preview if module.check_mode else init(module)
    report["diff"] = {"prepared": preview.get("diff", "")}
    if module.params["reconfig"]:
        step = report["needs" if module.check_mode else "applied"]
        report["changed"] = report["changed"] or step != "nothing"
        if report["needs"] == "restart" and not module.check_mode:
            module.warn("The new slots need a restart of the startd, which waits until no job runs here")
    if module.check_mode or report["changed"]:
        for waiver in report["waivers"]:
            module.warn("Waived for parallel jobs in {setting}, as {why}: {clause}".format(**waiver))
    for closure in report["closures"]:
        module.warn(closure)
    for job in report["exposed_jobs"]:
        module.warn(f"With this change, the site's policy could evict running job {job['cluster']}")
    for override in report["overrides"]:
        module.warn("{name} is overridden in {place}".format(**override))
    for doubt in report["not_verified"]:
        module.warn("Not verified: {what}: {why}".format(**doubt))
    for job in report["blocked_jobs"]:
        effect = "can never start" if job["for_good"] else "loses room on this host"
        module.warn(f"With this change, queued job {job['cluster']} {effect}")
    module.exit_json(**report)


if __name__ == "__main__":
    main()
