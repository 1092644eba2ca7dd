import os
import subprocess
import sys
import sysconfig
import venv
import zipfile

import yaml
from support import ROOT


def test_the_wheel_works_outside_the_checkout_without_being_activated(tmp_path, params, files):
    """The new environment borrows this one's libraries, to save installing them again."""
    home, workspace = tmp_path / "my tools", tmp_path / "my work space"
    venv.create(home)
    next(home.glob("lib/*/site-packages")).joinpath("libraries.pth").write_text(sysconfig.get_path("purelib"))
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    tracked = {str(path.relative_to(ROOT)) for top in ("spi", "flows") for path in (ROOT / top).rglob("*.*")}
    assert {name for name in tracked if "__pycache__" not in name} <= set(zipfile.ZipFile(wheel).namelist())
    subprocess.run(
        [*pip, "--python", home / "bin" / "python", "install", "--no-deps", "--ignore-installed", wheel],
        check=True,
    )

    def spi(*arguments, cwd=workspace):
        plain = os.environ | {"PATH": os.defpath}
        return subprocess.run(
            [home / "bin" / "spi", *arguments], cwd=cwd, env=plain, check=True, capture_output=True, text=True
        ).stdout

    spi("init", workspace, cwd=tmp_path)
    stored = ROOT / "tests" / "stored"
    assert "pat" in spi(
        "score", stored / "chats.csv", "--model", stored / "models" / "evidence", "--out", "out", "--review"
    )
    assert "pat" in (workspace / "out" / "report.html").read_text()
    assert "DEMO corpus" in spi("data", "demo")
    (workspace / "params.yaml").write_text(yaml.safe_dump(params))
    spi("data", "add", files / "chats.xml", "--labels", files / "positives.txt")
    assert "champion" in spi("train", "--detector", "maxent")
    where = subprocess.run(
        [home / "bin" / "python", "-c", "import flows; print(flows.__file__)"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert where.stdout.startswith(str(home))
