"""The .deb, the .rpm and the .pyz on hosts with no route out and no pip."""

import json
from contextlib import contextmanager

import pytest
from typer.testing import CliRunner

from condor_dedicated.cli.main import app
from tests.automation.site import FRAGMENT, SCHEDD, assert_mpi_runs
from tests.lab import image
from tests.lab.pool import CALM, Pool
from tests.support import packages
from tests.support.corpus import CORPUS, TRUTH, program
from tests.support.packages import on_host

pytestmark = [pytest.mark.network, pytest.mark.pool]

RELEASE = "2e56bd4"
INIT = "condor-dedicated init --timeout 90 --wait 120 --reconfig"
CONFIGURATION = "find /etc/condor -type f -printf '%p %m %T@ ' -exec md5sum {} ';' | sort"
LEFTOVERS = "find /usr /etc -xdev -name '*condor-dedicated*'"
ENGINE = """python3 -IB -c '
import sys; sys.path.insert(0, "/usr/share/condor-dedicated")
from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.tools import Tools
print(type(find_engine(Tools())._engine).__name__)'"""


@contextmanager
def hosts(nodes=2, binds=None, **options):
    with Pool(nodes, binds={packages.FOLDER: packages.built(), **(binds or {})}, **options) as pool:
        yield pool


def released():
    def build(folder):
        names = "condor_dedicated config_templates wrappers"
        image.shell(f"git -C '{image.CHECKOUT}' archive {RELEASE} {names} | tar -x -C {folder}")

    return image.cached(f"release-{RELEASE}", build)


@pytest.mark.xdist_group("package-deb")
class TestDebOnRelease23:
    """The tests follow one pool. exec1 comes from the release, which pip installed."""

    @pytest.fixture(scope="class")
    @classmethod
    def pool(cls):
        with hosts(binds={"/opt/release": released()}, suite="trixie") as pool:
            yield pool.configure(cm=CALM).start()

    def test_an_upgrade_from_the_release_keeps_the_fragment(self, pool):
        host = pool.execs[0]
        host.run(f"sed -i s,/opt/checkout,/opt/release, /usr/local/bin/condor-dedicated; {INIT} --group old")
        before = host.run(CONFIGURATION)
        assert FRAGMENT in before
        assert "/usr/local/bin/condor-dedicated comes first on PATH" in host.run(f"dpkg -i {on_host('deb')}")
        packages.without_checkout(host)
        assert host.run("command -v condor-dedicated") == "/usr/bin/condor-dedicated\n"
        assert "condor-dedicated: " not in host.run(f"dpkg -i {on_host('deb')}")  # from package to package
        assert host.run(CONFIGURATION) == before
        report = json.loads(host.run("condor-dedicated init --amend --check --timeout 90 --format json"))
        assert report["settings"]["group"] == "old"

    def test_it_takes_the_pool_to_a_finished_mpi_job(self, pool):
        for host in (pool.submit, pool.execs[1]):
            packages.without_checkout(host)
            before = host.run(CONFIGURATION)
            host.run(f"apt-get install -y {on_host('deb')}")
            assert host.run(CONFIGURATION) == before
        pool.execs[1].run(INIT)
        assert_mpi_runs(pool)

    def test_an_ordinary_user_compiles_nothing(self, pool):
        log = pool.submit.run("python3 -Iv /usr/bin/condor-dedicated --help 2>&1", "alice")
        assert "code object from '/usr/share/condor-dedicated/typer/__pycache__" in log
        assert "could not create" not in log

    def test_the_tools_evaluate_as_these_bindings_do_not_fit(self, pool):
        assert pool.submit.run(f"python3 -c 'import classad2'; {ENGINE}") == "StatusEngine\n"

    def test_removing_it_says_that_the_fragment_stays(self, pool):
        host = pool.execs[1]
        before = host.run(CONFIGURATION)
        assert f"{FRAGMENT} is still in place" in host.run("dpkg --purge condor-dedicated")
        assert (host.run(CONFIGURATION), host.run(LEFTOVERS)) == (before, "")


@pytest.mark.parametrize(("suite", "engine"), [("trixie", "StatusEngine"), ("forky", "BindingsEngine")])
@pytest.mark.xdist_group("package-corpus")
def test_doctor_from_the_deb_gives_the_same_answers_on_the_corpus(suite, engine, answers):
    with hosts(0, {"/opt/corpus": CORPUS}, suite=suite) as pool:
        host = pool.submit
        packages.without_checkout(host)
        assert host.run(f"dpkg -i {on_host('deb')} >&2; {ENGINE}") == f"{engine}\n"
        for case, expected in answers.items():
            command = f"condor-dedicated doctor --timeout 90 --format json --from /opt/corpus/{case}"
            done = host.attempt(command, "alice")
            assert (done.returncode, json.loads(done.stdout)) == expected, case


@pytest.fixture(scope="module")
def answers():
    done = {
        case: CliRunner().invoke(app, ["doctor", "--format=json", f"--from={CORPUS / case}"])
        for case in TRUTH
    }
    texts = {case: one.stdout.replace(str(CORPUS), "/opt/corpus") for case, one in done.items()}
    return {case: (one.exit_code, json.loads(texts[case])) for case, one in done.items()}


def test_the_rpm_installs_upgrades_and_goes():
    """Debian's rpm knows of no installed package, hence --nodeps."""
    with hosts(0, layers=[image.layer("rpm")]) as pool:
        host = pool.submit
        packages.without_checkout(host)
        folders = "LOCAL_CONFIG_DIR = /etc/condor/config.d, /etc/condor/site.d"
        host.run(f"mkdir /etc/condor/site.d; echo '{folders}' >> /etc/condor/condor_config")
        before = host.run(CONFIGURATION)
        host.run(f"rpm -U --nodeps {on_host('rpm')}")
        assert host.run(CONFIGURATION) == before
        host.run("condor-dedicated init --role submit --turns")
        before = host.run(CONFIGURATION)
        assert host.run(f"rpm -U --nodeps --force {on_host('rpm')}") == ""
        assert host.run("ls /usr/share/condor-dedicated/typer/__pycache__")
        said = host.run("rpm -e condor-dedicated")
        assert "/etc/condor/site.d/80-dedicated.config is still in place" in said
        assert "has HTCondor run this program" in said
        assert (host.run(CONFIGURATION), host.run(LEFTOVERS)) == (before, "")


@pytest.mark.xdist_group("package-pyz")
class TestPyzOnRelease25:
    """The tests share one pool, with HTCondor's own timers."""

    DEMO = "condor-dedicated doctor --demo >/dev/null || [ $? = 2 ]"

    @pytest.fixture(scope="class")
    @classmethod
    def pool(cls):
        with hosts(suite="forky", default_timers=True) as pool:
            pool.each(packages.without_checkout, pool.hosts.values())
            for host in (pool.submit, pool.execs[0]):
                host.run(f"install {on_host('pyz')} /usr/local/bin/condor-dedicated")
            yield pool.start()

    def test_it_takes_the_pool_to_a_finished_mpi_job_with_one_node_that_installs_nothing(self, pool):
        pool.execs[0].run(INIT)
        render = f"condor-dedicated init --role execute --scheduler {SCHEDD} --stdout"
        pool.execs[1].write(FRAGMENT, pool.submit.run(render, "alice"))
        pool.execs[1].run("condor_reconfig")
        assert_mpi_runs(pool)

    def test_first_runs_may_overlap_and_later_ones_use_the_cache(self, pool):
        version = "condor-dedicated --version"
        assert len(set(pool.each(lambda _: pool.submit.run(version, "bob"), range(3)))) == 1
        assert len(pool.submit.run("ls -A .cache/condor-dedicated", "bob").split()) == 1
        log = pool.submit.run(f"PYTHONVERBOSE=1 {version} 2>&1", "bob")
        assert "code object from '/home/bob/.cache/condor-dedicated/" in log
        assert "# created '/home" not in log

    def test_a_user_with_no_home_can_run_it_and_nothing_stays(self, pool):
        pool.submit.run("install -d -o nobody /tmp/mine")
        as_nobody = "HOME=/nonexistent TMPDIR=/tmp/mine setpriv --reuid=nobody --regid=nogroup --clear-groups"
        assert pool.submit.run(f"cd /; {as_nobody} {self.DEMO}; ls -A /tmp/mine") == ""

    def test_root_neither_uses_nor_makes_a_cache_in_another_users_home(self, pool):
        pool.submit.run("condor-dedicated --version", "bob")
        log = pool.submit.run("HOME=/home/bob PYTHONVERBOSE=1 condor-dedicated --version 2>&1")
        assert "condor_dedicated/cli/main.py" in log
        assert "/home/bob/.cache" not in log
        assert pool.submit.run("find /home/bob -user root") == ""

    def test_an_old_python_hands_over_to_a_newer_one_or_says_so(self):
        old = image.from_conda("python36", "python=3.6") / "bin/python3.6"
        said = image.shell(f"PATH=/nowhere {old} {packages.package('pyz')} --version || echo $?")
        assert said.startswith("condor-dedicated needs Python 3.9 or later; this is 3.6.")
        assert said.endswith("\n3\n")
        newer = f"HOME=/nonexistent PATH=/usr/bin {old} {packages.package('pyz')} --version"
        assert image.shell(newer) == program("--version").stdout
