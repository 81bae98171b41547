"""Input past a limit is refused in one line. The large files are sparse."""

import gzip
import tarfile

import pytest

from fitgauge.sources.files import folders
from tests.builders import GI, MI, cli, node, saved


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


def refusal(*arguments):
    result = cli(*arguments)
    assert (result.exit_code != 0, result.stdout) == (True, "")
    [line] = result.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        ("metrics --from BIG", 2 * GI),
        ("compare BIG SMALL", 2 * GI),
        ("compare SMALL SMALL --expect BIG", 2 * GI),
        ("report --demo --format patch --templates BIG", 2 * GI),
        ("backtest BIG", 2 * GI),
        ("metrics --from SMALL --config BIG", MI),
        ("metrics --from SMALL --descheduler-policy BIG", MI),
        ("metrics --kubeconfig BIG", 16 * MI),
        ("report --exporter http://127.0.0.1:1 --exporter.bearer-token-file BIG", 16 * MI),
    ],
)
def test_each_kind_of_file(tmp_path, arguments, limit):
    paths = {"BIG": sparse(tmp_path / "big.json", limit + 1), "SMALL": saved(tmp_path / "small.json", node())}
    line = refusal(*(paths.get(each, each) for each in arguments.split()))
    assert f"big.json: larger than the limit of {limit // MI} MiB" in line


def test_a_pipe_without_an_end():
    assert "larger than the limit of 1 MiB" in refusal("metrics", "--demo", "--config", "/dev/zero")


def test_a_folder_is_measured_before_it_is_read(tmp_path, monkeypatch):
    for number in range(5):
        sparse(tmp_path / f"{number}.json", 2 * GI)
    assert "limit of 8192 MiB in all" in refusal("metrics", "--from", tmp_path)
    monkeypatch.setattr(folders, "MAX_ENTRIES", 4)
    assert "limit of 4 files and folders" in refusal("metrics", "--from", tmp_path)


@pytest.mark.parametrize(("name", "size", "limit"), [("pods.json", 3 * GI, 2048), ("app.log", 9 * GI, 8192)])
def test_an_archive_is_refused_on_what_its_headers_say(tmp_path, name, size, limit):
    header = tarfile.TarInfo(name)
    header.size = size
    (path := tmp_path / "a.tar.gz").write_bytes(gzip.compress(header.tobuf() + bytes(MI)))
    assert f"limit of {limit} MiB" in refusal("metrics", "--from", path)


def test_more_series_than_history_holds(tmp_path):
    (traces := tmp_path / "a.csv").write_text("series,seconds,cpu_cores,memory_bytes\na,0,1,1\nb,0,1,1\nc,0,1,1\n")
    (config := tmp_path / "config.yaml").write_text("advice: {maxContainers: 2}")
    assert "line 4: more series than the limit of 2" in refusal("backtest", traces, "--config", config)
