import pytest

from condor_dedicated.condor.config import Setting
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.snapshot.model import HostConfig, Origin


@pytest.mark.parametrize(
    ("listed", "file", "written"),
    [
        ("/usr/share/condor/config.d /site/config.d", "/etc/x", ">> /site/config.d/85-startd.config)"),
        ("/usr/share/condor/config.d, /site/config.d,", "/etc/x", ">> /site/config.d/85-startd.config)"),
        (r"C:\condor\config D:\site", r"C:\x", r'>> "D:\site\85-startd.config"'),
        ("", "/etc/x", ">> /etc/condor/config.d/85-startd.config)"),
    ],
)
def test_a_fix_writes_to_the_last_folder_of_local_config_dir(listed, file, written):
    settings = {"LOCAL_CONFIG_DIR": Setting("LOCAL_CONFIG_DIR", listed, listed, file)}
    host = Host("h", configs={Origin.DISK: HostConfig("h", Origin.DISK, settings)})
    assert fixes.add_daemon(host, "STARTD").run.endswith(written)
