import signal
import subprocess
import sys
from threading import Timer


def test_regenerates_on_save_and_survives_errors(toy):
    process = subprocess.Popen(
        [sys.executable, "-m", "dslc", "gen", "--watch"],
        cwd=toy.root,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    deadline = Timer(60, process.kill)
    deadline.start()

    def wait_for(*texts):
        for text in texts:
            assert any(text in line for line in process.stdout), text

    try:
        wait_for("wrote generated/toy/late.py", "up to date")
        toy.edit("rules/late.rules", "(Sub x", "(Sbu x")
        wait_for("no op named `Sbu`", "failed")
        toy.edit("rules/late.rules", "(Sbu x", "(Mul x")
        wait_for("failed")  # it now shadows another
        toy.edit("rules/targets.toml", "late.rules", "new/late.rules")
        wait_for("there is no file `new/late.rules`", "failed")
        toy.write("rules/new/late.rules", "(Sub x (Num [0])) => x\n")
        wait_for("wrote generated/toy/late.py", "up to date")
        toy.write("rules/new/saving", "(Sub x (Num [7])) => x\n").replace(
            toy.root / "rules/new/late.rules"
        )
        wait_for("wrote generated/toy/late.py")
        assert "(Num [7])" in (toy.root / "generated/toy/late.py").read_text()
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[0]
        assert process.returncode == 130
    finally:
        deadline.cancel()
        process.kill()
        process.wait()
