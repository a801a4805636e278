import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.demo.support import ROOT, assert_passed, run_demo


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("dist"))
    [built] = WheelBuilder(str(ROOT)).build(directory=folder, versions=["standard"])
    return built


def test_the_wheel_carries_the_demos_and_contracts_inside_its_packages(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    top_level = {name.partition("/")[0] for name in names}
    assert not top_level & {"examples", "protos", "tests"}
    assert "postroom_cli/_bundled/examples/image_upload/__main__.py" in names
    assert "postroom_cli/_bundled/protos/postroom/api/sqs/v1/service.proto" in names
    assert not [name for name in names if "__pycache__" in name]


def test_the_demo_runs_from_the_wheel_outside_the_checkout(wheel, tmp_path):
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    python = home / "bin" / "python"
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-compile", wheel]
    subprocess.run([sys.executable, "-m", "pip", "--python", python, *install], check=True)
    # This lends the dependencies but not the checkout, since .pth files are not followed twice.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    locate = "import postroom_cli.bundled as b; print(b.bundled_folder('examples'))"
    found = subprocess.check_output([python, "-c", locate], cwd=tmp_path, text=True)
    assert Path(found.strip()).is_relative_to(home)

    assert_passed(run_demo(tmp_path, program=home / "bin" / "postroom"))
