import importlib
from pathlib import Path

import pytest

RELEASED = [line.split() for line in Path(__file__).with_name("released_names.txt").read_text().splitlines()[1:]]


@pytest.mark.parametrize("line", [line for line in RELEASED if line[0][0] != "-"], ids=lambda line: line[0])
def test_released_names_import_from_their_old_paths(line):
    module = importlib.import_module(line[0])
    assert [name for name in line[1:] if name[0] != "-" and not hasattr(module, name)] == []


def test_an_old_path_gives_the_same_object_as_the_new_one():
    from fitgauge.sources.decode import pods

    from fitgauge.sources.cluster import ClusterSource

    assert pods is importlib.import_module("fitgauge.sources.cluster.decode.pods")
    assert ClusterSource is importlib.import_module("fitgauge.sources.live").ClusterSource


def test_a_name_that_never_existed_is_an_import_error():
    with pytest.raises(ImportError):
        from fitgauge.sources.cluster import Nothing  # noqa: F401
    with pytest.raises(ImportError):
        importlib.import_module("fitgauge.sources.decode.nothing")
