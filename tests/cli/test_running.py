from fitgauge.cli.running import result_of


def test_a_result_is_returned_without_being_printed():
    printed = []

    class Large:
        def __repr__(self):
            printed.append(self)
            return "large"

    async def work():
        return Large()

    assert isinstance(result_of(work()), Large)
    assert not printed
