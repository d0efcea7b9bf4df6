"""The commands that change a daemon's state. Most take ADMINISTRATOR."""

from __future__ import annotations

from collections.abc import Mapping

from condor_dedicated.condor.config.readers import scratch_file
from condor_dedicated.condor.tools import Tools


def reconfig(tools: Tools, daemon: str) -> None:
    tools.run("condor_reconfig", "-daemon", daemon)


def reconfig_startd(tools: Tools, startd: str) -> None:
    tools.run("condor_reconfig", *tools.pool_arguments, "-name", startd, "-daemon", "startd")


def restart_startd(tools: Tools) -> None:
    """Restart this host's startd once its jobs have run to their end."""
    tools.run("condor_restart", "-peaceful", "-daemon", "startd")


def reschedule(tools: Tools, schedd: str) -> None:
    tools.attempt("condor_reschedule", *tools.pool_arguments, "-name", schedd)


def drain(tools: Tools, startd: str, reason: str, check: str) -> None:
    """Drain gracefully, and then resume. Nothing happens unless `check` is true in every slot."""
    how = ("-graceful", "-resume-on-completion", "-reason", reason, "-check", check, "-start", "false")
    tools.attempt("condor_drain", *tools.pool_arguments, *how, startd)


def cancel_drain(tools: Tools, startd: str, request_id: str) -> None:
    tools.run("condor_drain", *tools.pool_arguments, "-cancel", "-request-id", request_id, startd)


def update_machine_ad(tools: Tools, startd: str, attributes: Mapping[str, str]) -> None:
    text = "".join(f"{name} = {value}\n" for name, value in attributes.items())
    with scratch_file("update.ad", f"{text}\n".encode()) as file:
        tools.run("condor_update_machine_ad", *tools.pool_arguments, "-name", startd, str(file))


def edit_as_superuser(tools: Tools, cluster: int | None, assignment: str) -> str | None:
    """Edit a job in this host's schedd. Returns the complaint if that is refused."""
    edit = ("condor_qedit", str(cluster), assignment)
    # Root offers the pool's token first, which 23.9 does not take for its superuser's.
    output = tools.attempt(*edit, env={"_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS": "FS"})
    if output.status:
        output = tools.attempt(*edit)
    return output.complaint if output.status else None
