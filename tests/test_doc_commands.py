"""The docs' commands that need no cluster. tests/lab/test_doc_commands.py runs the others."""

import pytest

from tests.doc_commands import NOT_RUN, ON_A_CLUSTER, PAGES, ROOT, Reader, commands, not_printed

WITHOUT_A_CLUSTER = [page for page in PAGES if page not in (*ON_A_CLUSTER, "README.md") and commands(page)]


@pytest.mark.parametrize("page", WITHOUT_A_CLUSTER)
def test_a_page_prints_what_it_shows(tmp_path, page):
    Reader(tmp_path).follow((ROOT / page).read_text())


def test_the_readme_leads_to_a_committed_change_for_both_clusters(tmp_path):
    reader = Reader(tmp_path)
    reader.follow((ROOT / "README.md").read_text())
    assert reader.run("git show --name-only --relative --format=").split() == [
        *("apps/orders/orders.yaml", "apps/shop/catalog.yaml", "apps/shop/storefront.yaml"),
        *("clusters/production/shop.yaml", "clusters/staging/shop.yaml"),
    ]
    assert "production, staging" in reader.run("head -1 ../pr.md")
    summary = reader.run("cat ../pr.md")
    assert "`shop/catalog/api` in `staging`: Deployment, in `apps/shop/catalog.yaml`. " in summary
    assert "Deployment, in `apps/shop/storefront.yaml` and `clusters/staging/shop.yaml`. " in summary
    assert "There is nothing to change." in reader.run("fitgauge edit . --fleet fleet.yaml --strict")


def test_only_commands_of_the_docs_are_excused():
    written = [command for page in PAGES for command in commands(page)]
    assert [each for each in NOT_RUN if not any(command.startswith(each) for command in written)] == []


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```sh\nfitgauge report --demo --no-such-flag\n```", "No such option"),
        ("```bash\nfalse | cat\n```", "false"),
        ("```sh\ntrue   # exits 3\n```", "true"),
        ("```sh\necho 12 cores\n```\n\n```\n2 cores\n```", "the page shows"),
        ("```\nfitgauge report\n```", "mark this block as sh"),
        ("```sh\nhelm list\n```", "ON_A_CLUSTER"),
    ],
)
def test_a_wrong_page_fails(tmp_path, page, complaint):
    with pytest.raises(AssertionError, match=complaint):
        Reader(tmp_path).follow(page)


@pytest.mark.parametrize(
    ("shown", "missing"), [("a 1\n...\nc ...", None), ("c 3\na 1", "a 1"), ("a 1\na 1", "a 1"), ("b", "b")]
)
def test_shown_lines_are_whole_and_in_order(shown, missing):
    assert not_printed(shown, "a   1\nb 2\nc 3\n") == missing
