import subprocess
import sys


def test_help_imports_no_heavy_package():
    code = "from luci_interp.cli.main import main; main(['--help'])"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", code], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "usage: luci-interp" in done.stdout
    assert "argparse" in imported
    assert not imported & {"onnx", "onnxruntime", "scipy"}
