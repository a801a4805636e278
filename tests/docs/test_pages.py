import re
from pathlib import Path

import pytest

from gateway_service.apis import APIS
from tests.harness.documents import follow

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_commands_in_the_readme_work(tmp_path):
    aws = ROOT / ".clients" / "aws-cli" / "bin" / "aws"
    if not aws.exists():
        pytest.skip("the aws CLI is not installed: run `make clients`")
    # Bash defines a function for each exported variable of this form.
    follow(ROOT / "README.md", tmp_path, **{"BASH_FUNC_aws%%": f'() {{ "{aws}" "$@"; }}'})


def test_the_checkers_lab_works(tmp_path):
    follow(ROOT / "docs" / "promises.md", tmp_path)


def test_one_page_lists_every_action():
    words = set(re.findall(r"\w+", (ROOT / "docs/reference/aws.md").read_text()))
    assert {action for api in APIS for action in api.actions} - words == set()


def test_the_readme_links_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ], path
