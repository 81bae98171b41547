import base64
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.action.gh import new_pull
from tests.action.hosting import BRANCH, FILE, TOKEN, hosting_fixture  # noqa: F401
from tests.gitops.releases import WEB

SMALLER, SMALLEST = (WEB.replace("2Gi", memory) for memory in ("1Gi", "512Mi"))


def week(hosting, advice=SMALLER, code=0, summary="The summary.", **inputs):
    hosting.script({FILE: advice} if advice else {}, code, summary)
    return hosting.run("pull-request", **inputs)


def test_real_advice_is_proposed_once_and_after_its_merge_no_more(hosting):
    (hosting.workspace / "litter.yaml").write_text(WEB)
    inputs = {"entry": "clusters/prod", "args": "\n".join(hosting.source())}
    first = hosting.run("pull-request", **inputs)
    [pull], branches = hosting.pulls, hosting.branches()
    assert (first.code, first.writes, first.url) == (0, ["create"], pull["url"])
    assert (pull["baseRefName"], pull["title"]) == ("main", "Resize to fitgauge's advice")
    assert "web" in pull["body"] and first.summary.startswith(pull["body"])
    assert hosting.git("diff", "--name-only", "main", BRANCH) == FILE
    assert "2Gi" not in hosting.git("show", f"{BRANCH}:{FILE}")

    hosting.end("MERGED")
    hosting.git("branch", "--force", "main", BRANCH)
    after = hosting.run("pull-request", **inputs)
    assert (after.code, after.writes, after.url) == (0, [], "")
    assert hosting.branches()[BRANCH] == branches[BRANCH]
    assert not list(hosting.temp.iterdir())


def test_the_same_advice_pushes_nothing_and_new_advice_or_a_new_base_replaces_the_commit(hosting):
    week(hosting)
    before = hosting.branches()
    hosting.env["GIT_COMMITTER_DATE"] = "2040-01-01T00:00:00Z"  # or a second commit could be the very same
    again = week(hosting, summary="Newer evidence.")
    assert (again.writes, hosting.branches(), hosting.pulls[0]["body"]) == (["edit"], before, "Newer evidence.")

    assert week(hosting, SMALLEST).writes == ["edit"]
    assert hosting.git("show", f"{BRANCH}:{FILE}") == SMALLEST.strip()
    assert hosting.git("rev-parse", f"{BRANCH}^") == before["main"]

    moved = hosting.commit({"README.md": "Hello"})
    assert week(hosting, SMALLEST).url == hosting.pulls[0]["url"]
    assert hosting.git("rev-parse", f"{BRANCH}^") == moved


def test_a_quiet_week_shows_the_summary_and_changes_nothing(hosting):
    run = week(hosting, None, summary="Is web a standby?")
    assert (run.code, run.writes, list(hosting.branches())) == (0, [], ["main"])
    assert run.summary.startswith("Is web a standby?")


def test_advice_that_ends_is_withdrawn_and_may_come_back(hosting):
    week(hosting)
    assert week(hosting, None).writes == ["close"]
    assert "no longer advises" in hosting.pulls[0]["comments"][0]["body"]
    assert week(hosting).writes == ["create"]
    assert [each["state"] for each in hosting.pulls] == ["CLOSED", "OPEN"]


@pytest.mark.parametrize(
    ("advice", "code", "args"),
    [(None, 1, ""), (None, 3, ""), (SMALLEST, 3, "--strict")],
    ids=["failed", "partly read", "strict"],
)
def test_an_outage_closes_nothing_and_warns_until_the_next_good_run(hosting, advice, code, args):
    week(hosting, summary="é" * 65_536)
    before = hosting.branches()
    runs = [week(hosting, advice, code, args=args) for _ in range(2)]
    assert [(each.code, each.writes) for each in runs] == [(1, ["edit"]), (1, [])]
    assert (hosting.branches(), hosting.pulls[0]["state"]) == (before, "OPEN")
    assert "could not confirm" in hosting.pulls[0]["body"][:100]
    week(hosting)
    assert hosting.pulls[0]["body"] == "The summary."


@pytest.mark.parametrize(("advice", "writes"), [(SMALLER, ["create"]), (None, [])], ids=["a change", "none"])
def test_what_is_unread_is_a_warning_and_holds_back_nothing_else(hosting, advice, writes):
    run = week(hosting, advice, code=3)
    assert (run.code, run.writes) == (0, writes)
    assert "::warning" in run.log


@pytest.mark.parametrize("flags", [(), ("--amend",)], ids=["added", "amended"])
def test_a_persons_commit_stays_until_it_is_merged(hosting, flags):
    week(hosting)
    theirs = hosting.commit({FILE: SMALLER + "# fitgauge: keep\n"}, *flags, onto=BRANCH)
    runs = [week(hosting, SMALLEST), week(hosting, None)]
    assert [(each.code, each.writes, each.url) for each in runs] == [(0, ["comment"], ""), (0, [], "")]
    assert hosting.branches()[BRANCH] == theirs
    hosting.end("MERGED")  # squashed, so the commit itself is not in main
    assert week(hosting, SMALLEST).writes == ["create"]


def test_a_persons_commit_outlives_its_closed_pull_request(hosting):
    week(hosting)
    theirs = hosting.commit({"notes.md": "Mine"}, onto=BRANCH)
    hosting.end("CLOSED")
    assert "was declined" in week(hosting).log
    run = week(hosting, SMALLEST)
    assert (run.code, run.writes, hosting.branches()[BRANCH]) == (1, [], theirs)
    assert "delete it" in run.log


def test_a_branch_that_was_never_ours_is_not_pushed_to(hosting):
    hosting.git("branch", "production", "main")
    before = hosting.branches()
    assert (week(hosting, branch="production").code, hosting.branches()) == (1, before)


def test_a_commit_that_arrives_during_the_run_stays(hosting):
    week(hosting)
    theirs = hosting.commit({"notes.md": "Mine"}, onto=BRANCH, to="refs/waiting/commit")
    git = shutil.which("git")
    hosting.program("git", f'[ "$1" != push ] || {git} -C {hosting.bare} branch -f {BRANCH} {theirs}; exec {git} "$@"')
    run = week(hosting, SMALLEST)
    assert (run.code, run.writes, hosting.branches()[BRANCH]) == (1, [], theirs)


def test_a_declined_change_stays_away_though_its_branch_is_gone_and_its_file_has_moved_on(hosting):
    week(hosting)
    hosting.end("CLOSED")
    hosting.git("branch", "-D", BRANCH)
    hosting.commit({FILE: f"# The shop.\n{WEB}        image: web:2\n"})
    run = week(hosting, f"# The shop.\n{SMALLER}        image: web:2\n")
    assert (run.code, run.writes, list(hosting.branches())) == (0, [], ["main"])
    assert hosting.pulls[0]["url"] in run.summary
    assert week(hosting, f"# The shop.\n{SMALLEST}        image: web:2\n").writes == ["create"]


@pytest.mark.parametrize(("amount", "writes"), [("520m", []), ("600m", ["create"])])
def test_a_declined_change_stays_away_while_its_amounts_only_drift(hosting, amount, writes):
    week(hosting, f"{WEB}        cpu: 490m\n")
    hosting.end("CLOSED")
    assert week(hosting, f"{WEB}        cpu: {amount}\n").writes == writes


def test_a_forks_branch_of_the_same_name_is_not_ours(hosting):
    fork = new_pull(1, BRANCH, "main", isCrossRepository=True, body="Merge me")
    with hosting.state() as state:
        state["pulls"].append(fork)
    assert [week(hosting, None).writes, week(hosting).writes] == [[], ["create"]]
    assert hosting.pulls[0] == fork


def test_each_branch_has_its_own_pull_request_and_one_base(hosting):
    hosting.commit({"README.md": "West"}, to="refs/heads/west")
    week(hosting, branch="resize-east")
    week(hosting, branch="resize-west", base="west")
    before = hosting.branches()
    assert "give another `branch`" in week(hosting, branch="resize-east", base="west").log
    assert hosting.branches() == before
    week(hosting, None, branch="resize-east")
    assert [(each["baseRefName"], each["state"]) for each in hosting.pulls] == [("main", "CLOSED"), ("west", "OPEN")]


def test_a_pull_request_that_was_refused_is_opened_by_the_next_run(hosting):
    with hosting.state() as state:
        state["refused"] = ["create"]
    refused = week(hosting)
    assert refused.code == 1 and "gh pr create failed: HTTP 403" in refused.log
    with hosting.state() as state:
        state["refused"] = []
    assert week(hosting).writes == ["create"]


def test_the_commit_has_what_was_edited_whatever_git_is_told_to_ignore_or_convert(hosting):
    hosting.commit({"windows.txt": "a\r\n"})
    hosting.commit({".gitignore": "fitgauge-*\n", ".gitattributes": "* text eol=lf\n"})
    hosting.script({"fitgauge-resources.yaml": "new", FILE: SMALLER.replace("\n", "\r\n")})
    hosting.run("pull-request")
    assert hosting.git("diff", "--name-only", "main", BRANCH).split() == [FILE, "fitgauge-resources.yaml"]
    assert int(hosting.git("cat-file", "-s", f"{BRANCH}:{FILE}")) == len(SMALLER) + SMALLER.count("\n")


def test_inputs_stay_text(hosting):
    ran = hosting.folder / "ran"
    text = f"""--a "b' $(touch {ran}) `touch {ran}`; * $HOME"""
    branch, lines = f"x$(touch${{IFS}}{ran})'\"", f"{text}\n\n  *  \r\n"
    inputs = dict.fromkeys(("exporter", "config", "fleet", "title"), f"{text}\n::error::more")
    run = week(hosting, path=text, entry=lines, args=lines, branch=branch, **inputs)
    assert run.code == 0 and not ran.exists()
    arguments = hosting.given_to_fitgauge()["arguments"]
    assert arguments[1] == f"./{text}"
    named = [f"--{name}={inputs[name]}" for name in ("exporter", "config", "fleet")]
    assert arguments[5:] == [*named, f"--entry={text}", "--entry=*", text, "*"]
    assert (hosting.pulls[0]["title"], hosting.pulls[0]["headRefName"]) == (inputs["title"], branch)
    assert hosting.git("log", "-1", "--format=%B", branch) == inputs["title"]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"mode": "weekly"}, "`mode` must be pull-request or check, not 'weekly'"),
        ({"mode": "x\n::notice::y"}, "`mode` must be"),
        ({"install": "no"}, "`install` must be true or false"),
        ({"branch": "--delete"}, "`branch` must be the name of a branch"),
        ({"branch": "a:main"}, "`branch` must be the name of a branch"),
        ({"branch": ""}, "`branch` must be the name of a branch"),
        ({"branch": "main"}, "must differ from the base"),
        ({"base": "*"}, "`base` must be the name of a branch"),
        ({"base": "absent"}, "couldn't find remote ref"),
        ({"title": " "}, "`title` is empty"),
        ({"path": "../.."}, "`path` must lie in the repository"),
        ({"path": "/etc"}, "`path` must lie in the repository"),
        ({"mode": "check"}, "needs a pull request"),
    ],
)
def test_a_bad_input_is_one_clear_error(hosting, inputs, message):
    run = hosting.run(**{"mode": "pull-request"} | inputs)
    [line] = run.log.splitlines()
    assert run.code == 1 and line.startswith("::error") and message in line


def test_a_ref_that_is_no_branch_is_no_base(hosting):
    hosting.env["GITHUB_REF"] = "refs/pull/7/merge"
    assert "refs/pull/7/merge is no branch" in week(hosting).log


def test_git_signs_in_with_the_token_and_the_log_does_not_show_it(hosting):
    logins = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            logins.append(self.headers["Authorization"])
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        hosting.env |= {"GITHUB_SERVER_URL": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}
        run = week(hosting)
        server.shutdown()
    login = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
    assert (run.code, logins) == (1, [f"Basic {login}"])
    assert login not in run.log and TOKEN not in run.log
