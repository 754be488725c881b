"""`baklava iso --bench`. The figures themselves are not judged."""

import re

import pytest

from baklava.stack import parse_stack
from baklava_measure import standalone
from baklava_measure.suites import SUITES
from tests.pc.emulated_pc import switch_on


@pytest.mark.long
def test_suites_run_in_turn_and_their_tables_stay_on_the_screen(baklava, tmp_path):
    baklava("iso", "--bench", "depth", "postmark", "--quick", "-o", "bench.iso")
    cycles = r" +[1-9][\d,]*"
    tables = (
        rf"depth.*\n +1 +2 +4 +8\ndirect({cycles}){{4}}\nproxied({cycles}){{3}}\n"
        rf"\npostmark.*\n.*\ntransaction{cycles}\nDone.*"
    )
    with switch_on(tmp_path / "bench.iso", memory="512M") as pc:
        assert re.search(tables, pc.see("Done"))
        pc.press("ret")
        pc.see(rf"{tables}\n\n{tables}")
        pc.press("q")
        assert pc.switched_off()


def test_every_figure_has_a_cell_on_a_screen():
    document = standalone.stack(list(SUITES), quick=False)
    steps = parse_stack(document).apps["table"].args[1:]
    screens = [text for step, text in zip(steps[::2], steps[1::2], strict=True) if step == "show"]
    for screen in screens:
        lines = re.sub("{.*?}", "#" * standalone.CELL_WIDTH, screen).splitlines()
        assert len(lines) < 24
        assert max(map(len, lines)) < 80
    cases = sum(len(item.cases) for item in standalone.experiments(list(SUITES), quick=False))
    assert len(set(re.findall("{.*?}", "".join(screens)))) == cases
