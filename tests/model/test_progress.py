from structlog.testing import capture_logs

from fitgauge.model.progress import with_progress


def lines(monkeypatch, seconds_an_item):
    monkeypatch.setattr("fitgauge.model.progress.SECONDS_A_LINE", 3)
    clock = [0.0]
    monkeypatch.setattr("fitgauge.model.progress.time.monotonic", lambda: clock[0])
    with capture_logs() as logs:
        for _ in with_progress(range(10), "rendering"):
            clock[0] += seconds_an_item
    return [(each["event"], each["percent"]) for each in logs]


def test_work_that_is_soon_done_says_nothing(monkeypatch):
    assert lines(monkeypatch, 0.25) == []


def test_long_work_has_a_line_in_every_three_seconds(monkeypatch):
    assert lines(monkeypatch, 1) == [("rendering", 30), ("rendering", 60), ("rendering", 90)]
