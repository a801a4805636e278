import subprocess

from postroom_cli.labs.catalogue import LABS
from tests.harness.processes import POSTROOM


def lab(folder, *words):
    return subprocess.run([*POSTROOM, "lab", *words], cwd=folder, capture_output=True, text=True)


def test_the_list_names_every_lab(tmp_path):
    listing = lab(tmp_path).stdout
    assert [each.title for each in LABS if each.title not in listing] == []


def test_starting_again_keeps_the_learners_work_and_restores_what_is_missing(tmp_path):
    folder = tmp_path / "labs" / "01-decoupling"
    lab(tmp_path, "start", "1")
    (folder / "checkout.py").write_text("# mine")
    (folder / "mailer.py").unlink()
    lab(tmp_path, "start", "1")
    assert (folder / "checkout.py").read_text() == "# mine"
    assert (folder / "mailer.py").is_file()


def test_a_failed_check_exits_with_1_and_a_hint_and_none_of_the_servers_log(tmp_path):
    lab(tmp_path, "start", "7")
    check = lab(tmp_path, "check", "7")
    assert (check.returncode, check.stderr) == (1, "")
    assert check.stdout.splitlines()[-1].startswith("Hint: ")


def test_the_solution_is_shown_as_a_difference(tmp_path):
    lines = lab(tmp_path, "solution", "1").stdout.splitlines()
    assert any(line.startswith("+") and "receipts.send(order)" in line for line in lines)
