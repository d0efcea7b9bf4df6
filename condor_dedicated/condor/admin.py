"""The commands that change a daemon's state. Most take ADMINISTRATOR."""

from __future__ import annotations

from collections.abc import Mapping

from condor_dedicated.condor.config.readers import scratch_file
from condor_dedicated.condor.tools import ToolError, Tools


def reconfig(tools: Tools, daemon: str) -> None:
    tools.run("condor_reconfig", "-daemon", daemon)


def reconfig_startd(tools: Tools, startd: str) -> None:
    tools.run("condor_reconfig", *tools.pool_arguments, "-name", startd, "-daemon", "startd")


def restart_startd(tools: Tools) -> None:
    """Restart this host's startd once its jobs have run to their end."""
    tools.run("condor_restart", "-peaceful", "-daemon", "startd")


def reschedule(tools: Tools, schedd: str) -> None:
    tools.attempt("condor_reschedule", *tools.pool_arguments, "-name", schedd)


def negotiate(tools: Tools, negotiator: str) -> None:
    """Ask the negotiator at this address for a cycle. A schedd passes that on only before 25.14."""
    tools.attempt("condor_reschedule", "-addr", negotiator)


def update_machine_ad(tools: Tools, startd: str, attributes: Mapping[str, str]) -> None:
    text = "".join(f"{name} = {value}\n" for name, value in attributes.items())
    with scratch_file("update.ad", f"{text}\n".encode()) as file:
        tools.run("condor_update_machine_ad", *tools.pool_arguments, "-name", startd, str(file))
    # The startd tells the collector at once, but itself goes by the old values until it next polls or is
    # queried. With no claim, that takes up to UPDATE_INTERVAL.
    tools.attempt("condor_status", *tools.pool_arguments, "-direct", startd, "-limit", "1", "-af", "Name")


def edit_as_superuser(tools: Tools, which: str, attributes: Mapping[str, object]) -> None:
    """Edit the jobs of this host's schedd that meet a constraint, in one transaction. There may be none."""
    edit = ("condor_qedit", "-constraint", which, *(f"{name}={value}" for name, value in attributes.items()))
    # Root offers the pool's token first, which 23.9 does not take for its superuser's.
    output = tools.attempt(*edit, env={"_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS": "FS"})
    if output.status:
        output = tools.attempt(*edit)
    any_job = ("condor_q", "-allusers", "-constraint", which, "-limit", "1", "-af", "ClusterId")
    if output.status and tools.run(*any_job):
        raise ToolError(f"condor_qedit: {output.complaint}")
