"""What the .deb and the .rpm hold, unpacked on this machine and judged by their distributions' checkers."""

import gzip
import json
import os
import re
import sys

import pytest
from typer.main import get_command

from condor_dedicated.cli.main import app
from condor_dedicated.jobs.submit.launchers import write_launchers
from tests.lab import image
from tests.packaging.test_install import attempt, python39, run
from tests.support.corpus import program
from tests.support.packages import package

# Marked `pool` because they install with apt, which needs root too.
pytestmark = [pytest.mark.network, pytest.mark.pool, pytest.mark.xdist_group("package-files")]
COMMANDS = {name: command for name, command in get_command(app).commands.items() if not command.hidden}


@pytest.fixture(scope="module", autouse=True)
def checkers():
    image.provide(
        "lintian rpmlint rpmsign gpg gpg-agent man cpio", "lintian rpmlint rpm gpg gpg-agent man-db cpio"
    )


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    deb, rpm = tmp_path_factory.mktemp("deb"), tmp_path_factory.mktemp("rpm")
    image.shell(f"dpkg-deb -x {package('deb')} {deb}; cd {rpm}; rpm2cpio {package('rpm')} | cpio -id")
    return {"deb": deb, "rpm": rpm}


@pytest.fixture(params=["deb", "rpm"])
def root(request, roots):
    return roots[request.param]


def test_lintian_reports_no_error():
    done = attempt("lintian", "--allow-root", "--no-override", "--fail-on", "error", package("deb"))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "man" not in done.stdout.replace("command", "")


def test_rpmlint_wants_only_a_signature_and_has_no_error_with_one(tmp_path):
    def errors(path):
        done = attempt("rpmlint", path, HOME=str(tmp_path))
        assert "1 packages and 0 specfiles checked" in done.stdout, done.stdout + done.stderr
        return re.findall(r": E: (.*)", done.stdout)

    assert errors(package("rpm")) == ["no-signature"]
    image.shell(f"""
        cd {tmp_path}; cp {package("rpm")} signed.rpm
        export HOME={tmp_path} GNUPGHOME=$(mktemp -d)
        trap 'gpgconf --kill gpg-agent; rm -rf "$GNUPGHOME"' EXIT
        gpg --batch --passphrase '' --quick-generate-key test@lab.test rsa2048 sign
        rpmsign --addsign --key-id test@lab.test --define "__gpg $(command -v gpg)" signed.rpm
        gpg --armor --export > key; rpm --import key
    """)
    assert errors(tmp_path / "signed.rpm") == []


def test_both_fit_any_architecture_and_need_only_python():
    fields = run("dpkg-deb", "--field", package("deb"), "Architecture", "Depends", "Recommends")
    assert fields == "Architecture: all\nDepends: python3 (>= 3.9)\n"
    needs = run("rpm", "-qp", "--qf", "%{ARCH}\n[%{REQUIRENEVRS}\n]", package("rpm")).splitlines()
    expected = {"noarch", "python3 >= 3.9", "/bin/sh", "coreutils", "findutils"}
    assert {line for line in needs if not line.startswith("rpmlib(")} == expected


def test_nothing_is_compiled_or_outside_usr_or_names_the_build(root):
    assert os.listdir(root) == ["usr"]
    for path in filter(os.path.isfile, root.rglob("*")):
        content = path.read_bytes()
        assert not content.startswith(b"\x7fELF"), path
        assert bytes(image.CHECKOUT) not in content and b"/tmp/tmp." not in content, path


def test_the_rpms_files_and_the_pyz_run_on_python_39(roots, tmp_path):
    python, usr = python39(tmp_path / "python"), roots["rpm"] / "usr"
    bare = (python, "-I", "-S", "-X", f"pycache_prefix={tmp_path}")

    def packaged(*arguments):
        return attempt(*bare, usr / "bin/condor-dedicated", *arguments, cwd=tmp_path)

    demo = packaged("doctor", "--demo", "--format", "json")
    assert demo.returncode == 2, demo.stderr
    (job,) = json.loads(demo.stdout)["jobs"]
    assert job["cause"] in packaged("doctor", "--demo").stdout
    for words in (
        ("explain", job["cause"]),
        ("init", "--stdout", "--role=execute", "--scheduler=a.lab.test"),
    ):
        assert packaged(*words).stdout == program(*words).stdout != ""
    from_pyz = attempt(
        *bare, package("pyz"), "doctor", "--demo", "--format=json", XDG_CACHE_HOME=str(tmp_path)
    )
    assert (from_pyz.returncode, from_pyz.stdout) == (2, demo.stdout), from_pyz.stderr
    assert packaged("doctor", "--no-such-flag").returncode == 3
    assert "--ranks-per-node" in run(*bare, usr / "libexec/condor-dedicated/condor_mpirun", "--help")
    code = (
        f"import sys; sys.path.insert(0, '{usr}/share/condor-dedicated')\n"
        "import condor_dedicated as package, importlib, pkgutil\n"
        "for module in pkgutil.walk_packages(package.__path__, 'condor_dedicated.'):\n"
        "    if not module.name.endswith('__main__'): importlib.import_module(module.name)\n"
    )
    run(*bare, "-c", code)


def test_every_command_has_a_man_page_with_all_its_flags(roots):
    def shown(name):
        page = roots["deb"] / f"usr/share/man/man1/{name}.1.gz"
        assert gzip.decompress(page.read_bytes()) == gzip.decompress(
            (roots["rpm"] / page.relative_to(roots["deb"])).read_bytes()
        )
        done = attempt("man", "--warnings", "--local-file", page, MANWIDTH="200", LC_ALL="C.UTF-8")
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    overview = shown("condor-dedicated")
    for name, command in COMMANDS.items():
        assert f"condor-dedicated-{name}(1)" in overview
        text = shown(f"condor-dedicated-{name}")
        flags = [flag for one in command.params if not one.hidden for flag in one.opts if flag[0] == "-"]
        examples = re.findall(r"(?m)^ +(condor-dedicated .*)", command.help)
        assert [words for words in flags + examples if words not in text] == []


def test_bash_completes_commands_and_flags(root, tmp_path):
    stub = tmp_path / "condor-dedicated"
    stub.write_text(f'#!/bin/sh\nexec {sys.executable} -ISB {root}/usr/bin/condor-dedicated "$@"\n')
    stub.chmod(0o755)
    session = f"""
        PATH={tmp_path}:$PATH; . {root}/usr/share/bash-completion/completions/condor-dedicated
        complete=$(complete -p condor-dedicated | sed 's/.*-F //; s/ .*//')
        tab() {{ COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); $complete "$1"; echo "${{COMPREPLY[@]}}"; }}
        tab condor-dedicated doc
        tab condor-dedicated init --sche
    """
    assert run("bash", "-c", session).split() == ["doctor", "--scheduler"]


def test_the_launchers_are_those_that_wrappers_writes(root, tmp_path):
    for path in write_launchers(tmp_path, "unix"):
        packaged = root / "usr/libexec/condor-dedicated" / path.name
        assert packaged.read_bytes() == path.read_bytes()
        assert packaged.stat().st_mode & 0o777 == 0o755


def test_all_that_is_bundled_has_its_notice_and_no_licence_is_claimed(root):
    (notices,) = (*root.glob("usr/share/doc/*/copyright"), *root.glob("usr/share/licenses/*/NOTICES.txt"))
    preface, *sections = notices.read_text().split(f"\n{'=' * 79}\n")
    assert "No licence has been chosen" in preface
    bundled = {path.stem.lower() for path in root.glob("usr/share/condor-dedicated/*.dist-info")}
    named = {"-".join(text.split("\n")[0].lower().replace("-", "_").split()) for text in sections}
    assert [name.partition("-")[0] for name in bundled - named] == ["condor_dedicated"]
    assert all("opyright" in text for text in sections)


def test_the_manuals_line_installs_where_htcondor_has_no_wheel(tmp_path):
    """pip resolves for Alpine here, but installs for this machine."""
    line = re.search(r"(?m)^pip install (.*) && .*", (image.CHECKOUT / "docs/install.md").read_text())
    run(sys.executable, "-m", "venv", tmp_path)
    env = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "PIP_ONLY_BINARY": ":all:", "PIP_NO_COMPILE": "0"}
    for_alpine = ["pip", "download", "--dest", tmp_path]
    for_alpine += [f"--platform=musllinux_1_{minor}_x86_64" for minor in (1, 2)]
    assert attempt(*for_alpine, *line[1].split(), **env).returncode == 0
    done = attempt("sh", "-c", line[0], cwd=image.CHECKOUT, **env)
    assert done.returncode == 0, done.stderr
    assert attempt("condor-dedicated", "doctor", "--demo", cwd=tmp_path, **env).returncode == 2
    assert re.findall(r"requires ([\w-]+)", attempt("pip", "check", **env).stdout) in ([], ["htcondor"])
